/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A device with counter sets in memory, whose every operation can fail or stall.
 * It warns if a set is freed while a QP's context names it.
 */
#ifndef _RDMA_COUNTERS_MOCK_H_
#define _RDMA_COUNTERS_MOCK_H_

#include <rdma/rdma_counter_provider.h>

enum mock_field {
	MOCK_WIDE,
	MOCK_NARROW,
	MOCK_PORT_WIDE,
	MOCK_OPTIONAL_A,
	MOCK_OPTIONAL_B,
	MOCK_FIELDS
};

enum mock_op {
	MOCK_DESCRIBE,
	MOCK_READ_PORT,
	MOCK_ALLOC,
	MOCK_FREE,
	MOCK_READ,
	MOCK_BIND,
	MOCK_UNBIND,
	MOCK_SET_OPTIONAL,
	MOCK_MODIFY_QP,
	MOCK_DESTROY_QP,
	MOCK_PREFETCH,
	MOCK_READ_PREFETCHED,
	MOCK_OPS
};

/* What a failed operation returns: the core makes up no such errno. */
#define MOCK_ERROR (-EREMOTEIO)

struct mock_config {
	u32 ports;
	u8 narrow_bits;
	bool stock;		/* the callbacks of ib_device_ops, not a provider */
	bool sums_qps;		/* as ionic: a counter is a sum, with a field of its own */
	bool no_port_stats;
	bool device_stats;
	bool no_binding;
	bool late_unbind;	/* the context keeps its set until the next modify */
	bool fail_describe;
	bool concurrent;	/* else as a provider that does not know of it */
	unsigned int max_sets;	/* 0 for no limit */
};

struct mock_set {
	u64 value[MOCK_FIELDS];
	unsigned int contexts;
	u32 port;
	bool optional;
	struct list_head node;
};

struct mock_port {
	struct mock_set default_set;
	bool enabled[MOCK_FIELDS];
};

struct mock_device {
	struct ib_device ibdev;
	struct ib_pd pd;
	struct mock_config config;
	struct rdma_counter_ops ops;
	struct rdma_counter_field fields[MOCK_FIELDS];
	struct mock_port *ports;
	struct list_head sets;
	unsigned int num_sets;
	u32 last_qpn;
	atomic_t calls[MOCK_OPS];
	unsigned int fail_in[MOCK_OPS];	/* 1 fails the next call; 0 none */
	atomic_t stall[MOCK_OPS];	/* so many calls wait for @go_on */
	struct completion go_on;
	u32 set_port_at_modify;
	bool bound_at_destroy;
	void (*during_destroy)(struct ib_qp *qp);
};

struct mock_qp {
	struct ib_qp ibqp;
	struct mock_set *set;
	struct rdma_counter *held;
	u64 events;
};

static inline struct mock_device *to_mock(struct ib_device *dev)
{
	return container_of(dev, struct mock_device, ibdev);
}

static inline struct mock_qp *to_mock_qp(struct ib_qp *qp)
{
	return container_of(qp, struct mock_qp, ibqp);
}

struct mock_device *mock_add(const struct mock_config *config);
void mock_remove(struct mock_device *mock);
struct ib_qp *mock_create_qp(struct mock_device *mock, enum ib_qp_type type,
			     bool user);
int mock_init_qp(struct ib_qp *qp, u32 port);
void mock_event(struct ib_qp *qp, enum mock_field field, u64 count);

int mock_call(struct mock_device *mock, enum mock_op op);
int mock_provide(struct mock_device *mock);
void mock_point_context(struct ib_qp *qp, struct mock_set *set);

#endif /* _RDMA_COUNTERS_MOCK_H_ */
