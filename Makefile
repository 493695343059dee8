# SPDX-License-Identifier: GPL-2.0

MAKEFLAGS += --no-print-directory --no-builtin-rules
.DELETE_ON_ERROR:
# Each step uses every core by itself, and deps must come first.
.NOTPARALLEL:

KERNEL ?= 6.12
export KERNEL
supported := $(notdir $(wildcard patches/*))
ifneq ($(words $(KERNEL)) $(filter $(KERNEL),$(supported)),1 $(KERNEL))
$(error Linux $(KERNEL) is not supported. Supported: $(supported))
endif

out := $(if $(filter 6.12,$(KERNEL)),build,build/$(KERNEL))
debian := $(out)/debian-kernel

ifeq ($(KSRC)$(KDIR),)
ksrc := $(debian)/source
kdir := $(debian)/headers
kernel := $(debian)/complete
else
ksrc := $(or $(KSRC),$(error KDIR needs KSRC, the source of that kernel))
kdir := $(or $(KDIR),$(KSRC))
endif

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -Werror

tool := build/bin/rdma-counters
tool_sources := $(wildcard tools/rdma-counters/*.c)

all: modules $(tool) ## build build/modules/*.ko and build/bin/rdma-counters; KSRC= KDIR= for your own kernel

modules: $(kernel)
	@scripts/build-modules.sh $(ksrc) $(kdir) $(out)

deps: ## install the Debian packages that building and testing need
	@scripts/install-deps.sh

ifeq ($(DESTDIR)$(KSRC),)
install: ## build for the installed kernels, and install; or with DESTDIR= or KSRC=, what "make" builds
	@scripts/host-modules.sh check
	@scripts/install-deps.sh host
	@$(MAKE) $(tool)
	@scripts/host-modules.sh install
	@scripts/host-files.sh install
else
install: all
	@scripts/host-modules.sh install $(kdir) $(out)/modules
	@scripts/host-files.sh install
endif

uninstall: ## remove what install has installed; both obey DESTDIR= and PREFIX=
	@scripts/host-modules.sh uninstall
	@scripts/host-files.sh uninstall

deb: ## build the packages rdma-counters and rdma-counters-dkms, in build/deb/
	@scripts/install-deps.sh deb
	@scripts/build-deb.sh build/deb

patches: $(kernel) ## write a series for the kernel's own tree, in build/patches/
	@scripts/install-deps.sh patches
	@scripts/export-patches.sh $(ksrc) $(out)/patches

# Later kernels' extension for kernel-doc needs their own tree.
docs: ## build the manual, in build/docs/
	@scripts/install-deps.sh docs
	@source=$$(scripts/fetch-debian.sh kernel 6.12)/source && KSRC=$$source srctree=$$source \
		/usr/bin/python3 -m sphinx -q -W --keep-going -E Documentation build/docs
	@echo "  DOCS     build/docs/index.html"

demo: debian-guest ## show traffic being counted, in a guest
	@echo "  BOOT     a guest with Debian's kernel and our modules"
	@scripts/run-guest.py -- scripts/demo.sh

shell: debian-guest build/iproute2/rdma ## open a shell in that guest, with rxe0 ready
	@scripts/run-guest.py

test: debian-guest test-guest test-programs ## run the tests; T=PATTERN for some, FULL=1 for the slow ones too
	@tools/testing/run-tests.py $(if $(T),'$(T)')

test-install: deb ## install, reboot and remove, in a Debian guest with its own disk
	@scripts/install-deps.sh test-install
	@tools/testing/run-tests.py --suite install $(if $(T),'$(T)')

test-in-tree: debian-guest patches ## apply build/patches/ to the kernel, and build that in three ways
	@tools/testing/run-tests.py --suite in-tree $(if $(T),'$(T)')

stress: test-guest kcsan-guest test-programs ## race everything under KASAN and KCSAN; SEED= OPERATIONS=
	@tools/testing/run-tests.py --suite stress $(if $(T),'$(T)')

coverage: gcov-guest test-programs ## measure which lines of our kernel code the tests run
	@rm -rf $(out)/gcov/profiles
	@tools/testing/run-tests.py --suite coverage
	@scripts/report-coverage.py $(out)/gcov

bench: debian-guest test-programs ## measure stock and ours side by side; T=PATTERN for some rows
	@tools/testing/bench/run.py $(if $(T),'$(T)')

lint: deps $(kernel) ## run checkpatch, sparse, W=1, shellcheck, flake8 and mypy
	@scripts/lint.sh $(ksrc) $(kdir)

edit: $(kernel) ## edit the kernel's FILE= and refresh patches/
	@scripts/edit-patch.sh $(ksrc) $(FILE)

compile_commands.json: modules ## write the compilation database for clangd
	@scripts/compile-commands.py $(kdir) $(out)/tree >$@

debian-guest: deps $(debian)/complete $(tool) ## prepare for scripts/run-guest.py
	@scripts/build-modules.sh $(debian)/source $(debian)/headers $(out)

test-guest: deps $(debian)/complete $(tool) ## prepare for scripts/run-guest.py --kernel test
	@$(call guest,test,test)

gcov-guest: deps $(debian)/complete $(tool)
	@$(call guest,gcov,test,GCOV_PROFILE=y)

kcsan-guest: deps $(debian)/complete $(tool)
	@$(call guest,kcsan,kcsan)

clean: ## remove build/; downloads and the test kernel stay in the cache
	rm -rf build compile_commands.json

help: ## list these targets
	@sed -n 's/^\([a-z_.-]*\):.*## /\1\t/p' Makefile | expand -t 24

# $(call link,LINK,COMMAND): point LINK at the cache folder that COMMAND prints
link = mkdir -p $(dir $1) && folder=$$($2) && ln -sfn "$$folder" $1

# $(call guest,NAME,CONFIG,KBUILD_ARGUMENTS): a kernel of our own, and the modules for it
guest = $(call link,$(out)/$1-kernel,scripts/build-test-kernel.sh $(debian) \
		tools/testing/config/guest.config tools/testing/config/$2.config) && \
	scripts/build-modules.sh $(out)/$1-kernel/source $(out)/$1-kernel/headers $(out)/$1 $3

$(debian)/complete:
	@$(call link,$(@D),scripts/fetch-debian.sh kernel $(KERNEL))

build/iproute2/rdma:
	@$(call link,$(@D),scripts/fetch-debian.sh iproute2)

build/rdma-core/tests:
	@$(call link,$(@D),scripts/fetch-debian.sh rdma-core)

build/prometheus/bin:
	@$(call link,$(@D),scripts/fetch-debian.sh prometheus)

$(tool): $(tool_sources) $(wildcard tools/rdma-counters/*.h) include/uapi/rdma/rdma_counters.h VERSION
	@mkdir -p $(@D)
	@echo "  CC       $@"
	@$(CC) -D_GNU_SOURCE -DVERSION='"$(file <VERSION)"' -Iinclude/uapi $(CPPFLAGS) $(CFLAGS) \
		$(LDFLAGS) -o $@ $(tool_sources) -lmnl -ljson-c -lkmod -lncursesw -ltinfo

selftests := tools/testing/selftests
build/testing/%: $(selftests)/%.c $(selftests)/verbs.c $(selftests)/verbs.h
	@mkdir -p $(@D)
	@echo "  CC       $@"
	@$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -libverbs -pthread

test-programs: build/iproute2/rdma build/rdma-core/tests build/prometheus/bin \
	build/testing/qp_agent build/testing/stress_worker $(tool)

.PHONY: install uninstall deb patches docs test-install test-in-tree
.PHONY: all modules deps demo shell test stress coverage bench lint edit debian-guest \
	test-guest gcov-guest kcsan-guest test-programs clean help
