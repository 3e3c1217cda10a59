# make install, uninstall, man, dist and deb
HEADERS := $(wildcard include/btl/*.h)
DOCS := README.md $(wildcard docs/*.md docs/plots/*.svg examples/*.c)
CALLS = $(shell sed -n 's/^ *\(btl_[a-z_]*\);/\1/p' src/btlofi.map)
MAN_PAGES = man7/btl.7 $(CALLS:%=man3/%.3) $(HEADERS:include/btl/%=man7/btl_%.7) $(TOOL_NAMES:%=man1/btl_%.1)
CMAKE_FILES = btlofi-config.cmake btlofi-config-version.cmake
FILL_IN = sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|; \
               s|@SONAME@|$(SONAME)|; s|@LIBS@|$(strip $(DEPENDENCY_LIBS))|'
TARBALL = $(BUILD)/libbtlofi-$(VERSION).tar.gz

.PHONY: install uninstall man dist deb

man: $(TOOLS)
	@mkdir -p $(BUILD)/man/man1 $(BUILD)/man/man3 $(BUILD)/man/man7
	awk -f scripts/man-calls -v out=$(BUILD)/man -v version=$(VERSION) $(HEADERS)
	sed 's|@VERSION@|$(VERSION)|; s|@DOCDIR@|$(DOCDIR)|' docs/btl.7.in >$(BUILD)/man/man7/btl.7
	for tool in $(notdir $(TOOLS)); do \
	    $(BUILD)/bin/$$tool --help | awk -f scripts/man-tool -v name=$$tool -v version=$(VERSION) \
	        >$(BUILD)/man/man1/$$tool.1 || exit; done

install: all man
	install -Dm644 -t '$(DESTDIR)$(INCLUDEDIR)/btl' $(HEADERS)
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(SHARED).$(VERSION) $(STATIC)
	ln -sf libbtlofi.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libbtlofi.so'
	install -Dm755 -t '$(DESTDIR)$(BINDIR)' $(TOOLS)
	for file in btlofi.pc $(CMAKE_FILES); do $(FILL_IN) packaging/$$file.in >$(BUILD)/$$file || exit; done
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)/pkgconfig' $(BUILD)/btlofi.pc
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)/cmake/btlofi' $(CMAKE_FILES:%=$(BUILD)/%)
	for section in man1 man3 man7; do install -Dm644 -t '$(DESTDIR)$(MANDIR)'/$$section $(BUILD)/man/$$section/* || exit; done
	@for file in $(DOCS); do install -Dm644 $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done
	$(if $(PLUGIN),install -Dm644 -t '$(DESTDIR)$(LIBDIR)/openmpi' $(PLUGIN_LOADER) $(PLUGIN_FOLDER)/btlofi-*.so)
	$(if $(PLUGIN),ln -sf mca_btl_btlofi.so '$(DESTDIR)$(LIBDIR)/openmpi/mca_pml_btlofi.so')

# Of the folders it removes only those that are ours alone, and end up empty.
uninstall:
	rm -rf '$(DESTDIR)$(LIBDIR)/cmake/btlofi'
	@rm -f $(addprefix '$(DESTDIR)$(DOCDIR)'/,$(DOCS))
	rm -f $(addprefix '$(DESTDIR)$(LIBDIR)'/,libbtlofi.so $(SONAME) libbtlofi.so.$(VERSION) libbtlofi.a \
	    pkgconfig/btlofi.pc openmpi/mca_btl_btlofi.so openmpi/mca_pml_btlofi.so openmpi/btlofi-4.1.so openmpi/btlofi-5.0.so)
	rm -f $(addprefix '$(DESTDIR)$(BINDIR)'/,$(notdir $(TOOLS))) $(HEADERS:include/%='$(DESTDIR)$(INCLUDEDIR)'/%)
	@rm -f $(addprefix '$(DESTDIR)$(MANDIR)'/,$(MAN_PAGES))
	for folder in '$(DESTDIR)$(INCLUDEDIR)/btl' '$(DESTDIR)$(LIBDIR)/openmpi' \
	    $(addprefix '$(DESTDIR)$(DOCDIR)'/,docs/plots docs examples ''); do \
	    [ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=libbtlofi-$(VERSION)/ -o $(TARBALL) HEAD

deb:
	@scripts/packages install $(BUILD_PACKAGES) dpkg-dev
	rm -rf $(BUILD)/deb
	$(MAKE) -s install DESTDIR='$(abspath $(BUILD))/deb/stage' PREFIX=/usr \
	    LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	EXTRA_DEV=$(if $(filter yes,$(PMIX)),libpmix-dev) packaging/deb $(BUILD)/deb/stage $(VERSION) $(BUILD)/deb
