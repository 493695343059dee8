// SPDX-License-Identifier: GPL-2.0
/*
 * What is set up as ib_core loads: the workers' queue, and the rdma_counters family. Its spec,
 * from which genl_gen.c follows, is Documentation/netlink/specs/rdma_counters.yaml.
 */
#include "../counters.h"
#include "../sets/shared_work.h"
#include "genl_events.h"
#include "genl_gen.h"
#include "genl_message.h"

int __init rdma_counter_genl_init(void)
{
	int ret;

	rdma_counter_wq = alloc_workqueue("rdma_counters", WQ_UNBOUND, 0);
	if (!rdma_counter_wq)
		return -ENOMEM;

	ret = rdma_counter_events_init();
	if (ret)
		goto err_events;

	rdma_counter_genl_use_family(&rdma_counters_nl_family);
	ret = genl_register_family(&rdma_counters_nl_family);
	if (!ret)
		return 0;

	rdma_counter_events_exit();
err_events:
	destroy_workqueue(rdma_counter_wq);
	return ret;
}

/* After nldev has gone. */
void rdma_counter_genl_exit(void)
{
	genl_unregister_family(&rdma_counters_nl_family);
	rdma_counter_events_exit();
	destroy_workqueue(rdma_counter_wq);
	rdma_compat_exit();
}
