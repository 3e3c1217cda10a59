# make install, uninstall, man, dist and deb
HEADERS := $(wildcard include/btl/*.h)
# They go to a folder of their own, since Open MPI has a shmem.h too.
OSHMEM_HEADERS := $(patsubst shmem/include/%,%,$(wildcard shmem/include/*.h shmem/include/*/*.h))
LIBRARIES = btlofi btlshmem
COMMANDS = $(notdir $(TOOLS) $(WRAPPERS))
DOCS := README.md CONTRIBUTING.md $(wildcard docs/*.md docs/plots/*.svg examples/*.c examples/shmem/*.c)
CALLS = $(shell sed -n 's/^ *\(btl_[a-z_]*\);/\1/p' src/btlofi.map)
MAN_PAGES = man7/btl.7 $(CALLS:%=man3/%.3) $(HEADERS:include/btl/%=man7/btl_%.7) $(COMMANDS:%=man1/%.1)
FILL_IN = sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|; \
               s|@SONAME@|$(SONAME)|; s|@LIBS@|$(strip $(DEPENDENCY_LIBS))|'
TARBALL = $(BUILD)/libbtlofi-$(VERSION).tar.gz

.PHONY: install uninstall man dist deb

man: $(TOOLS) $$(WRAPPERS)
	@mkdir -p $(BUILD)/man/man1 $(BUILD)/man/man3 $(BUILD)/man/man7
	awk -f scripts/man-calls -v out=$(BUILD)/man -v version=$(VERSION) $(HEADERS)
	sed 's|@VERSION@|$(VERSION)|; s|@DOCDIR@|$(DOCDIR)|' docs/btl.7.in >$(BUILD)/man/man7/btl.7
	for command in $(COMMANDS); do \
	    $(BUILD)/bin/$$command --help | awk -f scripts/man-tool -v name=$$command -v version=$(VERSION) \
	        >$(BUILD)/man/man1/$$command.1 || exit; done

# $(call install_text,COMMAND,MODE,PATH) installs what a command prints.
define install_text
$(1) >$(BUILD)/text && install -Dm$(2) $(BUILD)/text '$(DESTDIR)$(3)'

endef

define install_library
install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(BUILD)/lib/lib$(1).so.$(VERSION) $(BUILD)/lib/lib$(1).a
ln -sf lib$(1).so.$(VERSION) '$(DESTDIR)$(LIBDIR)/lib$(1).so.1'
ln -sf lib$(1).so.1 '$(DESTDIR)$(LIBDIR)/lib$(1).so'
$(call install_text,$(FILL_IN) packaging/$(1).pc.in,644,$(LIBDIR)/pkgconfig/$(1).pc)
$(call install_text,$(FILL_IN) packaging/$(1)-config.cmake.in,644,$(LIBDIR)/cmake/$(1)/$(1)-config.cmake)
$(call install_text,$(FILL_IN) packaging/config-version.cmake.in,644,$(LIBDIR)/cmake/$(1)/$(1)-config-version.cmake)
endef

install_wrapper = $(call install_text,$(call wrapper,$(1),$(BINDIR),$(INCLUDEDIR)/btlshmem,$(LIBDIR)),755,$(BINDIR)/$(1))

install: all man
	install -Dm644 -t '$(DESTDIR)$(INCLUDEDIR)/btl' $(HEADERS)
	for file in $(OSHMEM_HEADERS); do install -Dm644 shmem/include/$$file '$(DESTDIR)$(INCLUDEDIR)'/btlshmem/$$file || exit; done
	$(foreach library,$(LIBRARIES),$(call install_library,$(library)))
	install -Dm755 -t '$(DESTDIR)$(BINDIR)' $(TOOLS)
	$(foreach name,$(notdir $(WRAPPERS)),$(call install_wrapper,$(name)))
	for section in man1 man3 man7; do install -Dm644 -t '$(DESTDIR)$(MANDIR)'/$$section $(BUILD)/man/$$section/* || exit; done
	@for file in $(DOCS); do install -Dm644 $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done
	$(if $(PLUGIN),install -Dm644 -t '$(DESTDIR)$(LIBDIR)/openmpi' $(PLUGIN_LOADER) $(PLUGIN_FOLDER)/btlofi-*.so)
	$(if $(PLUGIN),cp -P $(PLUGIN_ALIASES:%=$(PLUGIN_FOLDER)/%) '$(DESTDIR)$(LIBDIR)/openmpi')

# Of the folders it removes only those that are ours alone, and end up empty.
uninstall:
	rm -rf $(LIBRARIES:%='$(DESTDIR)$(LIBDIR)'/cmake/%)
	@rm -f $(addprefix '$(DESTDIR)$(DOCDIR)'/,$(DOCS))
	rm -f $(addprefix '$(DESTDIR)$(LIBDIR)'/,$(LIBRARIES:%=pkgconfig/%.pc) \
	    $(foreach ending,so so.1 so.$(VERSION) a,$(LIBRARIES:%=lib%.$(ending))) \
	    openmpi/mca_btl_btlofi.so $(PLUGIN_ALIASES:%=openmpi/%) openmpi/btlofi-4.1.so openmpi/btlofi-5.0.so)
	rm -f $(addprefix '$(DESTDIR)$(BINDIR)'/,$(COMMANDS))
	rm -f $(addprefix '$(DESTDIR)$(INCLUDEDIR)'/,$(HEADERS:include/%=%) $(OSHMEM_HEADERS:%=btlshmem/%))
	@rm -f $(addprefix '$(DESTDIR)$(MANDIR)'/,$(MAN_PAGES))
	for folder in $(addprefix '$(DESTDIR)$(INCLUDEDIR)'/,btl btlshmem/mpp btlshmem) '$(DESTDIR)$(LIBDIR)/openmpi' \
	    $(addprefix '$(DESTDIR)$(DOCDIR)'/,docs/plots docs examples/shmem examples ''); do \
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
