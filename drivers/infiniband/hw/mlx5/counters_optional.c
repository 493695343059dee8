// SPDX-License-Identifier: GPL-2.0
/*
 * The optional fields, added up from flow counters.
 *
 * A tally is the optional fields of one counter, or of a port's other QPs. It
 * has a flow counter for each class of packet that the enabled fields need. A
 * tap is the rules that feed a tally from one QP or port. Since a packet is in
 * one class only, a field is the sum of the classes that it covers.
 */
#include <linux/mlx5/fs.h>

#include "counters_rules.h"

#define RX_ALL (BIT(MLX5_IB_RX_PACKETS) | BIT(MLX5_IB_RX_BYTES))
#define TX_ALL (BIT(MLX5_IB_TX_PACKETS) | BIT(MLX5_IB_TX_BYTES))
#define BYTE_FIELDS (BIT(MLX5_IB_RX_BYTES) | BIT(MLX5_IB_TX_BYTES))

static const unsigned long fields_fed[MLX5_IB_PACKET_CLASSES] = {
	[MLX5_IB_RX_CE_CNP] = RX_ALL | BIT(MLX5_IB_RX_CE_PKTS) | BIT(MLX5_IB_RX_CNP_PKTS),
	[MLX5_IB_RX_CE] = RX_ALL | BIT(MLX5_IB_RX_CE_PKTS),
	[MLX5_IB_RX_CNP] = RX_ALL | BIT(MLX5_IB_RX_CNP_PKTS),
	[MLX5_IB_RX_REST] = RX_ALL,
	[MLX5_IB_TX_CNP] = TX_ALL | BIT(MLX5_IB_TX_CNP_PKTS),
	[MLX5_IB_TX_REST] = TX_ALL,
};

struct mlx5_ib_tap {
	struct mlx5_ib_tally *tally;
	struct list_head node;
	enum mlx5_ib_rule_scope scope;
	u32 number;
	struct mlx5_ib_rule rules[MLX5_IB_PACKET_CLASSES];
};

struct mlx5_ib_tally {
	struct mlx5_ib_steering *steering;
	struct list_head node;
	struct list_head taps;
	u32 port;
	unsigned long enabled;
	u64 value[MLX5_IB_OPTIONAL_FIELDS];
	struct {
		struct mlx5_fc *fc;
		u64 packets, bytes;
	} classes[MLX5_IB_PACKET_CLASSES];
};

struct mlx5_ib_steering {
	struct mutex lock; /* all of the above; innermost of the counters' locks */
	struct mlx5_ib_rules rules;
	struct list_head tallies;
	struct {
		struct mlx5_ib_tally tally;
		struct mlx5_ib_tap tap;
	} ports[];
};

/* As few as will do, because a counted packet skips the tables behind ours. */
static unsigned long classes_for(unsigned long fields)
{
	bool ce = fields & BIT(MLX5_IB_RX_CE_PKTS);
	bool cnp = fields & BIT(MLX5_IB_RX_CNP_PKTS);

	return (ce && cnp ? BIT(MLX5_IB_RX_CE_CNP) : 0) |
	       (ce ? BIT(MLX5_IB_RX_CE) : 0) |
	       (cnp ? BIT(MLX5_IB_RX_CNP) : 0) |
	       (fields & RX_ALL ? BIT(MLX5_IB_RX_REST) : 0) |
	       (fields & BIT(MLX5_IB_TX_CNP_PKTS) ? BIT(MLX5_IB_TX_CNP) : 0) |
	       (fields & TX_ALL ? BIT(MLX5_IB_TX_REST) : 0);
}

static struct mlx5_core_dev *mdev_of(const struct mlx5_ib_tally *tally)
{
	return tally->steering->rules.dev->mdev;
}

static int collect_class(struct mlx5_ib_tally *tally, unsigned int class)
{
	unsigned long fields = fields_fed[class] & tally->enabled;
	typeof(tally->classes[0]) *last = &tally->classes[class];
	unsigned int field;
	u64 packets, bytes;
	int ret;

	ret = mlx5_fc_query(mdev_of(tally), last->fc, &packets, &bytes);
	if (ret)
		return ret;

	for_each_set_bit(field, &fields, MLX5_IB_OPTIONAL_FIELDS)
		tally->value[field] += BIT(field) & BYTE_FIELDS ?
				       bytes - last->bytes : packets - last->packets;
	last->packets = packets;
	last->bytes = bytes;
	return 0;
}

/* A class that fails catches up the next time. */
static int collect(struct mlx5_ib_tally *tally)
{
	unsigned int class;
	int ret = 0;

	for (class = 0; class < MLX5_IB_PACKET_CLASSES; class++)
		if (tally->classes[class].fc)
			ret = collect_class(tally, class) ?: ret;
	return ret;
}

static int connect_tap(struct mlx5_ib_tap *tap, unsigned int class)
{
	return mlx5_ib_rule_add(&tap->tally->steering->rules, &tap->rules[class],
				tap->scope, class, tap->number,
				tap->tally->classes[class].fc);
}

static void disconnect_tap(struct mlx5_ib_tap *tap, unsigned int class)
{
	if (tap->rules[class].handles[0])
		mlx5_ib_rule_remove(&tap->tally->steering->rules,
				    &tap->rules[class], tap->scope, class);
}

static int add_class(struct mlx5_ib_tally *tally, unsigned int class)
{
	struct mlx5_fc *fc = mlx5_fc_create(mdev_of(tally), false);
	struct mlx5_ib_tap *tap;
	int ret;

	if (IS_ERR(fc))
		return PTR_ERR(fc);

	tally->classes[class].fc = fc;
	list_for_each_entry(tap, &tally->taps, node) {
		ret = connect_tap(tap, class);
		if (ret)
			return ret;
	}
	return 0;
}

/* The fields that stay on keep what a class has counted. */
static void keep_only_needed_classes(struct mlx5_ib_tally *tally)
{
	unsigned long needed = classes_for(tally->enabled);
	struct mlx5_ib_tap *tap;
	unsigned int class;

	for (class = 0; class < MLX5_IB_PACKET_CLASSES; class++) {
		if (!tally->classes[class].fc || needed & BIT(class))
			continue;

		list_for_each_entry(tap, &tally->taps, node)
			disconnect_tap(tap, class);
		if (fields_fed[class] & tally->enabled)
			collect_class(tally, class);
		mlx5_fc_destroy(mdev_of(tally), tally->classes[class].fc);
		memset(&tally->classes[class], 0, sizeof(tally->classes[class]));
	}
}

static void disable_fields(struct mlx5_ib_tally *tally, unsigned long fields)
{
	unsigned int field;

	tally->enabled &= ~fields;
	for_each_set_bit(field, &fields, MLX5_IB_OPTIONAL_FIELDS)
		tally->value[field] = 0;
	keep_only_needed_classes(tally);
}

static int enable_fields(struct mlx5_ib_tally *tally, unsigned long fields)
{
	unsigned long needed = classes_for(tally->enabled | fields);
	unsigned int class;
	int ret;

	/* What the classes have counted so far is not the new fields'. */
	ret = collect(tally);

	for_each_set_bit(class, &needed, MLX5_IB_PACKET_CLASSES)
		if (!ret && !tally->classes[class].fc)
			ret = add_class(tally, class);

	if (ret)
		keep_only_needed_classes(tally);
	else
		tally->enabled |= fields;
	return ret;
}

static void disable_on_port(struct mlx5_ib_steering *steering, u32 port,
			    unsigned long fields)
{
	struct mlx5_ib_tally *tally;

	list_for_each_entry(tally, &steering->tallies, node)
		if (tally->port == port)
			disable_fields(tally, fields);
}

int mlx5_ib_steering_switch(struct mlx5_ib_steering *steering, u32 port,
			    enum mlx5_ib_optional_field field, bool enable,
			    struct netlink_ext_ack *extack)
{
	struct mlx5_ib_tally *tally;
	const char *obstacle;
	int ret;

	guard(mutex)(&steering->lock);

	if (!enable) {
		disable_on_port(steering, port, BIT(field));
		return 0;
	}

	obstacle = mlx5_ib_class_obstacle(steering->rules.dev,
					  __ffs(classes_for(BIT(field))));
	if (obstacle) {
		NL_SET_ERR_MSG_FMT(extack, "%s", obstacle);
		return -EOPNOTSUPP;
	}

	list_for_each_entry(tally, &steering->tallies, node) {
		ret = tally->port == port ? enable_fields(tally, BIT(field)) : 0;
		if (ret) {
			disable_on_port(steering, port, BIT(field));
			return ret;
		}
	}
	return 0;
}

void mlx5_ib_tally_read(struct mlx5_ib_tally *tally,
			const struct mlx5_ib_fields *table, u64 *values)
{
	unsigned int i;

	guard(mutex)(&tally->steering->lock);

	collect(tally);
	for (i = table->start[MLX5_IB_STEERING]; i < table->start[MLX5_IB_STEERING + 1]; i++)
		if (tally->enabled & BIT(table->where[i]))
			values[i] = tally->value[table->where[i]];
}

static void init_tally(struct mlx5_ib_tally *tally,
		       struct mlx5_ib_steering *steering, u32 port)
{
	tally->steering = steering;
	tally->port = port;
	INIT_LIST_HEAD(&tally->taps);
}

struct mlx5_ib_tally *mlx5_ib_port_tally(struct mlx5_ib_steering *steering,
					 u32 port)
{
	return &steering->ports[port - 1].tally;
}

/* Return: a counter's tally, with the fields that are on for the port. */
struct mlx5_ib_tally *mlx5_ib_tally_create(struct mlx5_ib_tally *port_tally)
{
	struct mlx5_ib_tally *tally __free(kfree) = kzalloc(sizeof(*tally), GFP_KERNEL);
	struct mlx5_ib_steering *steering = port_tally->steering;
	int ret;

	if (!tally)
		return ERR_PTR(-ENOMEM);

	guard(mutex)(&steering->lock);

	init_tally(tally, steering, port_tally->port);
	ret = enable_fields(tally, port_tally->enabled);
	if (ret)
		return ERR_PTR(ret);

	list_add_tail(&tally->node, &steering->tallies);
	return_ptr(tally);
}

void mlx5_ib_tally_destroy(struct mlx5_ib_tally *tally)
{
	scoped_guard(mutex, &tally->steering->lock) {
		WARN_ON(!list_empty(&tally->taps));
		disable_fields(tally, tally->enabled);
		list_del(&tally->node);
	}
	kfree(tally);
}

static void free_tap(struct mlx5_ib_tap *tap)
{
	unsigned int class;

	for (class = 0; class < MLX5_IB_PACKET_CLASSES; class++)
		disconnect_tap(tap, class);
	list_del(&tap->node);
	kfree(tap);
}

/* Take a QP's packets from its port's tally, into @tally. */
struct mlx5_ib_tap *mlx5_ib_tap_create(struct mlx5_ib_tally *tally, u32 qpn)
{
	struct mlx5_ib_tap *tap = kzalloc(sizeof(*tap), GFP_KERNEL);
	unsigned int class;
	int ret;

	if (!tap)
		return ERR_PTR(-ENOMEM);

	tap->tally = tally;
	tap->scope = MLX5_IB_SCOPE_QP;
	tap->number = qpn;

	guard(mutex)(&tally->steering->lock);

	list_add_tail(&tap->node, &tally->taps);
	for (class = 0; class < MLX5_IB_PACKET_CLASSES; class++) {
		ret = tally->classes[class].fc ? connect_tap(tap, class) : 0;
		if (ret) {
			free_tap(tap);
			return ERR_PTR(ret);
		}
	}
	return tap;
}

void mlx5_ib_tap_destroy(struct mlx5_ib_tap *tap)
{
	guard(mutex)(&tap->tally->steering->lock);
	free_tap(tap);
}

struct mlx5_ib_steering *mlx5_ib_steering_create(struct mlx5_ib_dev *dev)
{
	struct mlx5_ib_steering *steering;
	u32 port;

	steering = kzalloc(struct_size(steering, ports, dev->num_ports), GFP_KERNEL);
	if (!steering)
		return NULL;

	mutex_init(&steering->lock);
	steering->rules.dev = dev;
	INIT_LIST_HEAD(&steering->tallies);

	for (port = 1; port <= dev->num_ports; port++) {
		struct mlx5_ib_tally *tally = mlx5_ib_port_tally(steering, port);
		struct mlx5_ib_tap *tap = &steering->ports[port - 1].tap;

		init_tally(tally, steering, port);
		list_add_tail(&tally->node, &steering->tallies);
		tap->tally = tally;
		tap->scope = MLX5_IB_SCOPE_PORT;
		tap->number = port;
		list_add(&tap->node, &tally->taps);
	}
	return steering;
}

/* Only the ports' tallies are left. */
void mlx5_ib_steering_destroy(struct mlx5_ib_steering *steering)
{
	struct mlx5_ib_tally *tally;

	list_for_each_entry(tally, &steering->tallies, node)
		disable_fields(tally, tally->enabled);
	mutex_destroy(&steering->lock);
	kfree(steering);
}
