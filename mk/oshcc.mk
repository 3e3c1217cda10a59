# The compiler wrappers for OpenSHMEM programs.
WRAPPERS = $(BUILD)/bin/btl_oshcc $(BUILD)/bin/btl_oshc++
btl_oshcc_WORDS = s|@LANGUAGE@|C|; s|@COMPILER@|cc|; s|@VARIABLE@|SHMEM_CC|
btl_oshc++_WORDS = s|@LANGUAGE@|C++|; s|@COMPILER@|c++|; s|@VARIABLE@|SHMEM_CXX|

# $(call wrapper,NAME,BINDIR,INCLUDEDIR,LIBDIR) prints one.
wrapper = sed -e 's|@NAME@|$(1)|; s|@VERSION@|$(VERSION)|; $($(1)_WORDS)' -e "s|@INCLUDEDIR@|$$(realpath -m --relative-to='$(2)' '$(3)')|" \
              -e "s|@LIBDIR@|$$(realpath -m --relative-to='$(2)' '$(4)')|" packaging/btl_oshcc.in

all: $(WRAPPERS)

$(WRAPPERS): packaging/btl_oshcc.in include/btl/types.h
	@mkdir -p $(@D)
	$(call wrapper,$(@F),$(@D),shmem/include,$(BUILD)/lib) >$@
	chmod +x $@
