/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTER_PROVIDER_H_
#define _RDMA_COUNTER_PROVIDER_H_

#include <rdma/ib_verbs.h>
#include <uapi/rdma/rdma_counters.h>

struct netlink_ext_ack;

/**
 * enum rdma_counter_field_flags - how the core treats a field
 * @RDMA_COUNTER_FIELD_PORT_WIDE: only the port has it. A counter shows 0, or
 *	leaves the field out if it is optional or the layout says so. An optional
 *	field that has never been on may still gain this flag.
 * @RDMA_COUNTER_FIELD_OPTIONAL: off until the user switches it on. Optional
 *	fields come last.
 * @RDMA_COUNTER_FIELD_GAUGE: what the port reports is a level, or a sum that is
 *	not ours. It is taken as read, so the port's total may fall.
 * @RDMA_COUNTER_FIELD_SUM: a sum that can lose a part. A fall is no restart, and
 *	only sets a new baseline.
 * @RDMA_COUNTER_FIELD_CANCELLED: it counts cancelled requests, which an error
 *	field counts too. They are no errors.
 */
enum rdma_counter_field_flags {
	RDMA_COUNTER_FIELD_PORT_WIDE = BIT(0),
	RDMA_COUNTER_FIELD_OPTIONAL = BIT(1),
	RDMA_COUNTER_FIELD_GAUGE = BIT(2),
	RDMA_COUNTER_FIELD_SUM = BIT(3),
	RDMA_COUNTER_FIELD_CANCELLED = BIT(4),
};

/**
 * enum rdma_counter_read_flags - what a read says of values that it does give
 * @RDMA_COUNTER_READ_STALE: a query has failed, and some are as they were
 * @RDMA_COUNTER_READ_LOST: since the last read, a query has failed that no other
 *	can make up for
 * @RDMA_COUNTER_READ_RESTARTED: since then, a part of them has restarted from
 *	zero, and its last events may be lost
 */
enum rdma_counter_read_flags {
	RDMA_COUNTER_READ_STALE = BIT(0),
	RDMA_COUNTER_READ_LOST = BIT(1),
	RDMA_COUNTER_READ_RESTARTED = BIT(2),
};

/**
 * struct rdma_counter_field - one value of a hardware set
 * @name: what users see
 * @bits: width in hardware, 24 to 64. A value that falls has wrapped if 200
 *	million events a second, or &rdma_counter_ops.read_packets, can explain
 *	that. Otherwise it has restarted from zero.
 * @flags: &enum rdma_counter_field_flags
 * @kind: what it counts, as an ``RDMA_COUNTERS_KIND_`` constant. Tools add up
 *	the fields of one kind. With 0 they go by the name.
 */
struct rdma_counter_field {
	const char *name;
	u8 bits;
	u8 flags;
	u8 kind;
};

/**
 * struct rdma_counter_layout - what one port can count
 * @fields: in the order users see. They must stay valid until the device is
 *	unregistered and its last QP is destroyed.
 * @num_fields: length of @fields
 * @lifespan_ms: first value of the sysfs file ``lifespan``; preset
 * @bindable: QPs on this port can have counters
 * @accounts_only: they cannot, but jobs get accounts with no set. Such a port may
 *	have no fields.
 * @hide_port_wide: a counter leaves the port-wide fields out
 * @num_counter_only_fields: so many of the last fields are not the port's
 * @priv_size: preset to &rdma_counter_ops.priv_size
 * @port_priv: for rdma_counter_port_priv()
 */
struct rdma_counter_layout {
	const struct rdma_counter_field *fields;
	unsigned int num_fields;
	unsigned int lifespan_ms;
	bool bindable;
	bool accounts_only;
	bool hide_port_wide;
	unsigned int num_counter_only_fields;
	size_t priv_size;
	void *port_priv;
};

/**
 * struct rdma_counter_peer - the other end of a connection; zeroed for none
 * @gid: its GID, if the path has one
 * @lid: or else its LID
 * @is_ip: the GID is an IP address
 */
struct rdma_counter_peer {
	union ib_gid gid;
	u32 lid;
	u32 is_ip;
};

/**
 * struct rdma_counter_connection - what the core knows of a QP; zeroed, in the driver's QP
 * @flags: private, like the rest
 * @failed_at: in seconds of real time
 * @peer: from RTR until it is reset, like the next four
 * @peer_qpn: the peer's number
 * @flow_label: of its path
 * @traffic_class: likewise
 * @gid_index: of its own address
 * @state: as of its last modify
 * @cause: of its failure
 * @standing: with its job
 * @is_immovable: it has refused a set for its peer
 * @qp: itself, while it is in a list
 * @account: its job's, referenced; or NULL
 * @side: the set that it counts in for its peer, or NULL
 * @node: among that set's QPs, or among those that wait for their job's set
 */
struct rdma_counter_connection {
	unsigned long flags;
	time64_t failed_at;
	struct rdma_counter_peer peer;
	u32 peer_qpn;
	u32 flow_label;
	u8 traffic_class;
	u8 gid_index;
	u8 state;
	u8 cause;
	u8 standing;
	bool is_immovable;
	struct ib_qp *qp;
	struct rdma_account *account;
	struct rdma_side_set *side;
	struct list_head node;
};

/**
 * struct rdma_counter_progress - how far a QP has come; preset to unknown
 * @state: the hardware's
 * @cause: if that is the error state, and the cause is known
 * @work: an ``RDMA_COUNTERS_WORK_`` constant, or -1
 * @acked_psn: changes as requests are acknowledged, and at no other time; or -1
 * @received_psn: changes as the peer's requests arrive; or -1
 */
struct rdma_counter_progress {
	enum ib_qp_state state;
	enum ib_wc_status cause;
	int work;
	int acked_psn;
	int received_psn;
};

/**
 * struct rdma_counter_ops - a driver's conversation with its hardware
 *
 * Every operation may sleep. One that fails must change nothing, and should
 * say why in its extack, which may be NULL.
 *
 * The read operations get the previous raw values, one for each field, and
 * overwrite those that they have. They return 0, &enum rdma_counter_read_flags,
 * or an errno, in which case the core ignores all the values.
 */
struct rdma_counter_ops {
	/** @priv_size: bytes behind rdma_counter_priv(), zeroed by the core */
	size_t priv_size;

	/**
	 * @describe: Fill in the layout of a port, or of the device's own
	 * statistics for port 0. Called once for each, from
	 * ib_register_device(). Return -EOPNOTSUPP if there are none.
	 */
	int (*describe)(struct ib_device *dev, u32 port,
			struct rdma_counter_layout *layout);

	/**
	 * @read_port: Read the default set, which counts for every unbound QP,
	 * and the port-wide fields. Calls for one port do not overlap.
	 */
	int (*read_port)(struct ib_device *dev, u32 port, u64 *values);

	/**
	 * @alloc: Give a new counter a set that reads zero. Return -ENOSPC if
	 * the hardware or the budget has none left. This and the next four
	 * are needed only if a port is bindable.
	 */
	int (*alloc)(struct rdma_counter *counter,
		     struct netlink_ext_ack *extack);

	/**
	 * @free: Give the set back. No QP is bound, nothing pins the set,
	 * and the final read is done. NULL if there is nothing to give back.
	 */
	void (*free)(struct rdma_counter *counter);

	/** @read: Read the set. Calls for one counter do not overlap. */
	int (*read)(struct rdma_counter *counter, u64 *values);

	/**
	 * @bind: Make an unbound QP count in the counter's set. Use the port
	 * given: a QP in RESET has none yet. It may race with a modify of the
	 * QP. See @concurrent for what else can run meanwhile.
	 */
	int (*bind)(struct rdma_counter *counter, struct ib_qp *qp, u32 port,
		    struct netlink_ext_ack *extack);

	/**
	 * @unbind: Return a QP to the port's default set. If its context goes
	 * on naming the set for now, call rdma_counter_pin_set(). Not called for
	 * a QP that is destroyed: its counter outlives ``destroy_qp``.
	 */
	int (*unbind)(struct rdma_counter *counter, struct ib_qp *qp, u32 port,
		      struct netlink_ext_ack *extack);

	/**
	 * @set_optional: Start or stop an optional field, for the port and for
	 * each counter with rdma_counter_has_optional(). The field starts from
	 * zero every time. NULL if the fields cannot be switched.
	 */
	int (*set_optional)(struct ib_device *dev, u32 port, unsigned int index,
			    bool enable, struct netlink_ext_ack *extack);

	/**
	 * @prefetch_sets: Optional: read what many sets of the port have, in a
	 * few commands. It comes ahead of each run of @read_prefetched, and of
	 * @read_port unless another query hangs. Calls may overlap.
	 */
	void (*prefetch_sets)(struct ib_device *dev, u32 port);

	/** @read_prefetched: Optional: as @read, using what @prefetch_sets has read. */
	int (*read_prefetched)(struct rdma_counter *counter, u64 *values);

	/** @read_errors: Optional: as @read, but only the error fields need be fresh. */
	int (*read_errors)(struct rdma_counter *counter, u64 *values);

	/**
	 * @read_packets: For a port with narrow fields that can pass 200 million events
	 * a second: a 64-bit count that rises for each packet that makes one of them rise,
	 * in any set. A packet makes a field rise by 1 at most, and in one set only. The
	 * core reads it at least every 2 seconds. If it has risen that fast, the core reads
	 * the busy sets at once, and all if those do not explain it. After an error it
	 * reckons with a billion events a second.
	 */
	int (*read_packets)(struct ib_device *dev, u32 port, u64 *packets);

	/**
	 * @concurrent: @alloc, @bind and @unbind may overlap, on one counter
	 * too, though never for one QP. Without it they take turns on a device,
	 * and so one job can wait for another's command.
	 */
	bool concurrent;

	/** @unbind_before_destroy: Call @unbind ahead of ``destroy_qp`` after all. */
	bool unbind_before_destroy;

	/**
	 * @budget: Optional, and must not sleep: how many sets the counters of all
	 * ports may take now. Without it, or with 0, users have no shares.
	 */
	unsigned int (*budget)(struct ib_device *dev);

	/**
	 * @reserve: For a provider whose @move can fail, and must not sleep: how many sets
	 * the hardware has beyond the budget. Totals by peer get no more than that, so
	 * that rdma_counter_overdraft() can make up for any that do not come back.
	 */
	unsigned int (*reserve)(struct ib_device *dev);

	/**
	 * @was_bound_late: Optional: whether a QP that has just been bound can have
	 * had events, or can yet have any, that miss its set. Without it that is
	 * assumed of every QP that was not bound on its way to INIT.
	 */
	bool (*was_bound_late)(struct ib_qp *qp);

	/** @obstacle: Optional: why an optional field cannot be switched on, or NULL. */
	const char *(*obstacle)(struct ib_device *dev, u32 port, unsigned int index);

	/**
	 * @connection: Optional, in any context: the core's part of a QP. Without it
	 * the core allocates that, and watches the QP's events for a failure.
	 */
	struct rdma_counter_connection *(*connection)(struct ib_qp *qp);

	/** @subtype: Optional: the name of a type of the driver's own, or NULL. */
	const char *(*subtype)(struct ib_qp *qp);

	/**
	 * @has_failed: Optional: ask whether a connected QP is in the error state, with
	 * one command at most. Return 1, and the cause if it is known; 0; or an errno.
	 */
	int (*has_failed)(struct ib_qp *qp, enum ib_wc_status *cause);

	/** @progress: Optional: ask how far a QP has come, with one command at most. */
	int (*progress)(struct ib_qp *qp, struct rdma_counter_progress *progress);

	/** @udp_port: Optional: a connected QP's source port on RoCE v2, or 0. */
	u16 (*udp_port)(struct ib_qp *qp, u32 flow_label, u32 peer_qpn);

	/** @traffic_class: Optional: its class on RoCE v2, if the driver overrules programs. */
	u8 (*traffic_class)(struct ib_qp *qp, u8 requested);

	/**
	 * @counts_failure: Optional: whether a failure of this QP would raise an error
	 * field of the set that it has been given. While none has risen, it is not asked.
	 */
	bool (*counts_failure)(struct ib_qp *qp);

	/**
	 * @move: Optional, for a provider that is @concurrent: have a QP count in another
	 * set, with no event lost between. One of the two is its own counter, or NULL if it is
	 * unbound, and that keeps its optional fields. The other has been allocated for a
	 * peer. Refuse if the QP could not come back while it runs.
	 */
	int (*move)(struct ib_qp *qp, struct rdma_counter *from, struct rdma_counter *to);
};

/**
 * struct rdma_counter_standin - the core's part of a QP that restrack does not list
 * @node: private, like the rest
 * @qp: what the operations get in its place
 * @creator: referenced
 */
struct rdma_counter_standin {
	struct rb_node node;
	struct ib_qp *qp;
	struct task_struct *creator;
};

int rdma_counter_set_provider(struct ib_device *dev,
			      const struct rdma_counter_ops *ops);
int rdma_counter_read_totals(struct ib_device *dev, u32 port_num,
			     unsigned int first, unsigned int count, u64 *values);
int rdma_counter_read_recent_totals(struct ib_device *dev, u32 port_num,
				    unsigned int first, unsigned int count, u64 *values);
void *rdma_counter_port_priv(struct ib_device *dev, u32 port_num);
int rdma_counter_take_from_budget(atomic_t *in_use, unsigned int budget,
				  struct netlink_ext_ack *extack);

void *rdma_counter_priv(struct rdma_counter *counter);
unsigned int rdma_counter_overdraft(struct rdma_counter *counter);
bool rdma_counter_has_optional(struct rdma_counter *counter);
void rdma_counter_pin_set(struct rdma_counter *counter);
bool rdma_counter_try_pin_set(struct rdma_counter *counter);
void rdma_counter_unpin_set(struct rdma_counter *counter);
void rdma_counter_missed(struct rdma_counter *counter, struct ib_qp *qp, int error);
void rdma_counter_qp_failed(struct ib_qp *qp, enum ib_wc_status cause);
int rdma_counter_take_room(struct rdma_counter *counter, unsigned int capacity);
void rdma_counter_give_room(struct rdma_counter *counter);

/* For QPs that programs make or change without the verbs. */
bool rdma_counter_port_has_jobs(struct ib_device *dev, u32 port_num);
int rdma_counter_init_unseen(struct ib_qp *qp, u32 port_num, int (*send)(void *data), void *data);
int rdma_counter_modify_unseen(struct ib_qp *qp, const struct ib_qp_attr *attr, int attr_mask,
			       int (*send)(void *data), void *data);
void rdma_counter_missed_unseen(struct ib_device *dev, u32 port_num);
void rdma_counter_standin_add(struct rdma_counter_standin *standin, struct ib_qp *qp);
void rdma_counter_standin_destroy_begin(struct rdma_counter_standin *standin);
void rdma_counter_standin_destroy_abort(struct rdma_counter_standin *standin);
void rdma_counter_standin_destroy_end(struct rdma_counter_standin *standin);

#endif /* _RDMA_COUNTER_PROVIDER_H_ */
