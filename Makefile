# `make` builds; `make test` and `make demo` first install what is missing. docs/development.md lists all targets.
# Each file in scripts/make adds targets, and may add to the lists LINTERS and *_PACKAGES.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
VERSION := $(shell sed -n 's/.*define PROFDB_VERSION "\(.*\)"/\1/p' include/profdb/core.h)
SONAME := libprofdb.so.$(firstword $(subst ., ,$(VERSION)))

MODULES := sqlite3 zlib libdeflate libzstd liblz4 libprotobuf-c libcjson libpcre2-8 libxxhash libdw
BUILD_PACKAGES := gcc libc6-dev pkgconf protobuf-c-compiler libsqlite3-dev zlib1g-dev libdeflate-dev libzstd-dev \
    liblz4-dev libprotobuf-c-dev libcjson-dev libpcre2-dev libxxhash-dev libiberty-dev libdw-dev

GENERATED := $(BUILD)/generated
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla -Wno-format-nonliteral \
    -Wno-missing-field-initializers
# A function that sets a trap reads none of its own variables after the jump.
GCC_WARNINGS := $(if $(findstring clang,$(CC)),,-Wno-clobbered)
MODULE_FLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(MODULES) 2>/dev/null))
PREPROCESS = -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iinclude -Isrc -isystem $(GENERATED) $(MODULE_FLAGS) $(CPPFLAGS)
COMPILE = $(CC) $(PREPROCESS) $(WARNINGS) $(GCC_WARNINGS) $(WERROR) -pthread -fPIC -fvisibility=hidden $(CFLAGS)
LIBS := $(shell $(PKG_CONFIG) --libs $(MODULES) 2>/dev/null) -liberty -lm -pthread
LINK = $(CC) $(CFLAGS) $(LDFLAGS)

sources = $(sort $(shell find $(wildcard $(1)) /dev/null -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

EMBEDDED := $(sort $(wildcard schema/*.sql src/*/*.rules $(addprefix src/web/*.,js css html svg)))
PROTOS := $(patsubst schema/%.proto,$(GENERATED)/%.pb-c.c,$(wildcard schema/*.proto))
LIBRARY_SOURCES := $(call sources,$(addprefix src/,base git model symbols read store render ingest query regress upkeep export pages request))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES)) $(PROTOS:.c=.o) $(GENERATED)/embedded.o
HEADERS_MADE := $(PROTOS:.c=.h) $(addprefix $(GENERATED)/,formats.inc reports.inc commands.inc)

.PHONY: all clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:
all: $(BUILD)/libprofdb.a $(BUILD)/libprofdb.so

include $(sort $(wildcard scripts/make/*.mk))

$(BUILD)/libprofdb.a: $(LIBRARY_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) src/libprofdb.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,src/libprofdb.map -o $@ $(LIBRARY_OBJECTS) $(LIBS)

$(BUILD)/libprofdb.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/%.o: %.c | $(HEADERS_MADE)
	@mkdir -p $(@D)
	$(COMPILE) -MD -MP -c -o $@ $<

$(GENERATED)/%.o: $(GENERATED)/%.c
	$(COMPILE) -c -o $@ $<

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: schema/%.proto | $(GENERATED)
	protoc-c --proto_path=schema --c_out=$(GENERATED) $<

$(GENERATED)/embedded.c: scripts/embed $(EMBEDDED) $(GENERATED)/embedded.inc
	scripts/embed $(EMBEDDED) > $@

# A registry has a row for each file that matches, and is rewritten only when that list changes.
define registry
$(GENERATED)/$(1).inc: FORCE | $(GENERATED)
	@rows='$(foreach name,$(sort $(basename $(notdir $(wildcard $(3))))),$(2)($(name:_reader=)))'; \
	    echo "$$$$rows" | cmp -s - $$@ || echo "$$$$rows" > $$@
endef
$(eval $(call registry,formats,FORMAT,src/read/*/*_reader.c))
$(eval $(call registry,reports,REPORT,src/*/reports/*.c))
$(eval $(call registry,commands,COMMAND,src/cli/commands/*.c))
$(eval $(call registry,embedded,FILE,$(EMBEDDED)))

$(GENERATED):
	@$(PKG_CONFIG) --exists $(MODULES) || { echo "Libraries are missing: 'make deps' installs them."; exit 1; }
	mkdir -p $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(wildcard $(BUILD)/src $(BUILD)/tests) /dev/null -name '*.d')
