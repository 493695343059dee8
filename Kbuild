# SPDX-License-Identifier: GPL-2.0
# Read in the prepared tree. Each driver's own Makefile lists its objects, but
# also modules that we leave to the distribution, so only the lists are taken.

# The patched headers must hide the kernel's. The second path is for the trace
# headers, which name themselves as ../../drivers/infiniband/...
LINUXINCLUDE := -I$(src)/include -I$(src)/drivers/infiniband $(LINUXINCLUDE)

modules :=

# $(call take-module,NAME,FOLDER)
define take-module
obj-m :=
include $(src)/$2/Makefile
modules += $$(filter $1.o,$$(obj-m))
$1-y := $$(addprefix $2/,$$($1-y) $$($1-m))
$1-m :=
$$(foreach o,$$($1-y),$$(eval CFLAGS_$$o += -I$(src)/$2))
endef

$(eval $(call take-module,ib_core,drivers/infiniband/core))
$(eval $(call take-module,rdma_rxe,drivers/infiniband/sw/rxe))
$(eval $(call take-module,mlx5_ib,drivers/infiniband/hw/mlx5))
$(eval $(call take-module,mlx4_ib,drivers/infiniband/hw/mlx4))
$(eval $(call take-module,rdma_counters_kunit,tools/testing/kunit))

obj-m := $(modules)
