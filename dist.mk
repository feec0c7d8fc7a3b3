# The wheel, the tarball and the installation. See docs/install.md.

PREFIX ?= /usr/local
PYTHON ?= python3
DIST_NAME := vramprof-$(subst /,-,$(VERSION))-linux-amd64
DIST_TREE := build/dist/tree
TARBALL_TREE := build/dist/tarball
# The tarball takes its binary from this wheel. If it is empty, the tarball gets bin/vramprof.
NEW_WHEEL := build/dist/vramprof-*.whl
WHEEL ?= $(NEW_WHEEL)

.PHONY: wheel dist-tree dist install uninstall

wheel:
	rm -f $(NEW_WHEEL)
	GO=$(GO) VRAMPROF_VERSION='$(VERSION)' $(PYTHON) -m pip wheel --no-deps --wheel-dir build/dist .

dist-tree: build
	@GO=$(GO) scripts/dist-tree.sh '$(VERSION)' $(DIST_TREE)

ifeq ($(WHEEL),$(NEW_WHEEL))
dist: wheel
else ifeq ($(WHEEL),)
dist: build
endif
dist:
	@GO=$(GO) PYTHON=$(PYTHON) scripts/dist-tree.sh '$(VERSION)' $(TARBALL_TREE) $(WHEEL)
	tar -czf build/dist/$(DIST_NAME).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
		--transform 's,^\.,$(DIST_NAME),' -C $(TARBALL_TREE) .

# File by file, which leaves the modes of the prefix's folders alone, and can replace a running binary.
install: dist-tree
	install -D -m 755 $(DIST_TREE)/bin/vramprof "$(DESTDIR)$(PREFIX)/bin/vramprof"
	find $(DIST_TREE)/share -type f -printf '%P\0' | \
		xargs -0 -I {} install -D -m 644 $(DIST_TREE)/share/{} "$(DESTDIR)$(PREFIX)/share/{}"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -rf bin/vramprof share/doc/vramprof share/man/man1/vramprof.1 share/man/man1/vramprof-*.1 \
		share/bash-completion/completions/vramprof share/zsh/site-functions/_vramprof share/fish/vendor_completions.d/vramprof.fish
