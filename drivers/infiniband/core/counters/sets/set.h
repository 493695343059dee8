/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_SET_H_
#define _RDMA_COUNTERS_SET_H_

#include "hw_port.h"

struct rdma_counter_set;

/**
 * struct rdma_counter_holder - for whom a set counts
 * @ops: what it hears of the set
 * @hw: the set's port
 * @subject: the holder's own, like the rest
 * @share: what the set is charged to
 * @side: NULL, unless the set is for a total by peer
 * @is_owed: that is to give it back, and a job need not wait for that
 */
struct rdma_counter_holder {
	const struct rdma_counter_holder_ops *ops;
	struct rdma_counter_hw_port *hw;
	void *subject;
	void *share;
	struct rdma_side_set *side;
	bool is_owed;
};

/**
 * struct rdma_counter_holder_ops - how a set calls up; all optional. Only @admit may sleep.
 * @admit: the set is about to ask for hardware. Return 0, or an errno to refuse.
 * @released: it has got none, or has had its final read and given the hardware back
 * @uncounted: one QP that is bound counts elsewhere; or events of any may be lost,
 *	which comes once for each reason
 * @counted: a query has found traffic or errors, as the ``RDMA_COUNTER_READ_`` flags say
 * @take_room: see rdma_counter_take_room()
 * @give_room: undoes that
 */
struct rdma_counter_holder_ops {
	int (*admit)(struct rdma_counter_holder *holder);
	void (*released)(struct rdma_counter_holder *holder);
	void (*uncounted)(struct rdma_counter_holder *holder, enum rdma_counter_gap gap,
			  bool of_any_qp);
	void (*counted)(struct rdma_counter_holder *holder, unsigned int flags);
	int (*take_room)(struct rdma_counter_holder *holder, unsigned int capacity);
	void (*give_room)(struct rdma_counter_holder *holder);
};

/**
 * struct rdma_counter_set_params - what a set's owner chooses
 * @id: for the tracepoints
 * @has_optional: the set counts the optional fields too
 * @subtotal: gains what the set counts, until it is released; NULL for unattributed
 * @part: NULL, or for a side set the part of that subtotal which gains it too
 * @parent: NULL, or a pinned set that some QPs leave for this one. Its totals gain
 *	what this counts, and it stays pinned until this is released.
 * @owner_size: bytes behind rdma_counter_set_owner(), zeroed
 * @ops: of the holder
 * @subject: likewise
 */
struct rdma_counter_set_params {
	u32 id;
	bool has_optional;
	u64 *subtotal;
	u64 *part;
	struct rdma_counter *parent;
	size_t owner_size;
	const struct rdma_counter_holder_ops *ops;
	void *subject;
};

struct rdma_counter_set *rdma_counter_set_create(struct rdma_counter_hw_port *hw,
						 const struct rdma_counter_set_params *params);
void rdma_counter_set_ref(struct rdma_counter_set *set);
void rdma_counter_set_unref(struct rdma_counter_set *set);
struct rdma_counter *rdma_counter_set_handle(struct rdma_counter_set *set);
void *rdma_counter_set_owner(struct rdma_counter *handle);
struct rdma_counter_holder *rdma_counter_set_holder(struct rdma_counter_set *set);

int rdma_counter_set_alloc_hardware(struct rdma_counter_set *set,
				    struct netlink_ext_ack *extack);
int rdma_counter_set_bind(struct rdma_counter_set *set, struct ib_qp *qp,
			  struct netlink_ext_ack *extack);
int rdma_counter_set_unbind(struct rdma_counter_set *set, struct ib_qp *qp,
			    struct netlink_ext_ack *extack);
int rdma_counter_set_move(struct rdma_counter_hw_port *hw, struct ib_qp *qp,
			  struct rdma_counter *from, struct rdma_counter *to);

bool rdma_counter_set_is_free_of_errors(struct rdma_counter *handle);
bool rdma_counter_set_counts(const struct rdma_counter_set *set, unsigned int index);
void rdma_counter_set_copy_totals(struct rdma_counter_set *set, u64 *values);
bool rdma_counter_set_is_stale(const struct rdma_counter_set *set);
void rdma_counter_set_mark(struct rdma_counter_set *set);

void rdma_counter_sets_refresh_prefetched(struct rdma_counter_hw_port *hw);
void rdma_counter_sets_refresh_busy(struct rdma_counter_hw_port *hw);
void rdma_counter_sets_refresh_marked(struct rdma_counter_hw_port *hw);
void rdma_counter_sets_refresh_unlocked(struct rdma_counter_hw_port *hw);
void rdma_counter_sets_restart_field(struct rdma_counter_hw_port *hw, unsigned int index);

#endif /* _RDMA_COUNTERS_SET_H_ */
