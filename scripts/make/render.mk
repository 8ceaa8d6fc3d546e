# Rendering: the widths of characters.

MODULES += libutf8proc
BUILD_PACKAGES += libutf8proc-dev
LIBS += $(shell $(PKG_CONFIG) --libs libutf8proc 2>/dev/null)
