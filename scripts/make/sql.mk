# The table functions, in the library and in the loadable extension build/profdb.so, and running SQL with them.

LIBRARY_OBJECTS += $(call objects,$(call sources,src/sql src/script))
BUILD_PACKAGES += binutils
NM ?= nm

all: $(BUILD)/profdb.so

# The extension calls its host's SQLite, so the files that use SQLite are compiled again with src/extension/host.h.
$(BUILD)/extension/%.o: $(BUILD)/%.o src/extension/host.h
	@mkdir -p $(@D)
	if [ -f $*.c ] && $(NM) -u $< | grep -q sqlite3_; then $(COMPILE) -include src/extension/host.h -c -o $@ $*.c; \
	else cp $< $@; fi

.SECONDEXPANSION:
$(BUILD)/extension/library.a: $$(subst $(BUILD)/src/,$(BUILD)/extension/src/,$$(LIBRARY_OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/profdb.so: $(BUILD)/src/extension/entry.o $(BUILD)/extension/library.a src/extension/profdb.map
	$(LINK) -shared -Wl,--as-needed,--version-script,$(filter %.map,$^) -o $@ $(filter-out %.map,$^) $(LIBS)
