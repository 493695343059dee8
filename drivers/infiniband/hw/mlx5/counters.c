// SPDX-License-Identifier: GPL-2.0
/*
 * The provider for ConnectX: Q counter sets, and the values beside them that
 * only a port has.
 */
#include <linux/mlx5/eswitch.h>
#include <linux/mlx5/vport.h>
#include <linux/module.h>

#include "counters_priv.h"

#define DEFAULT_BUDGET 192

/* The network device's own, and the one for what it drops. */
#define NETDEV_SETS 2

static unsigned int counter_sets = DEFAULT_BUDGET;
module_param(counter_sets, uint, 0644);
MODULE_PARM_DESC(counter_sets,
		 "Q counter sets that per-QP counters may take on each device; applications need the rest (default 192, which stands for three quarters of a smaller pool)");

static struct mlx5_ib_counters *counters_of(struct ib_device *ibdev)
{
	return to_mdev(ibdev)->counters;
}

static bool is_switch_port(const struct mlx5_ib_counters *counters, u32 port)
{
	return counters->switchdev && port;
}

static bool can_read_vports(struct mlx5_core_dev *mdev)
{
	return RDMA_COMPAT_MLX5_VPORT_CAP(mdev, q_counter_other_vport) &&
	       RDMA_COMPAT_MLX5_VPORT_CAP(mdev, q_counter_aggregation);
}

static struct mlx5_ib_fields *fields_of(struct mlx5_ib_counters *counters, u32 port)
{
	return is_switch_port(counters, port) ? &counters->vport : &counters->own;
}

/* @in chooses the set. */
static int query_set(struct mlx5_core_dev *mdev, u32 *in,
		     const struct mlx5_ib_fields *table, u64 *values)
{
	u32 out[MLX5_ST_SZ_DW(query_q_counter_out)] = {};
	unsigned int i;
	int ret;

	MLX5_SET(query_q_counter_in, in, opcode, MLX5_CMD_OP_QUERY_Q_COUNTER);
	ret = mlx5_cmd_exec_inout(mdev, query_q_counter, in, out);
	if (ret)
		return ret;

	for (i = table->start[MLX5_IB_Q_COUNTER]; i < table->start[MLX5_IB_Q_COUNTER + 1]; i++)
		values[i] = be32_to_cpup((void *)out + table->where[i]);
	return 0;
}

static int read_set(struct mlx5_ib_counters *counters, u32 port, u8 set_id,
		    u64 *values)
{
	u32 in[MLX5_ST_SZ_DW(query_q_counter_in)] = {};

	MLX5_SET(query_q_counter_in, in, counter_set_id, set_id);
	return query_set(counters->dev->mdev, in, fields_of(counters, port), values);
}

static int read_representor(struct mlx5_ib_counters *counters, u32 port,
			    u64 *values)
{
	struct mlx5_eswitch_rep *rep = READ_ONCE(counters->dev->port[port - 1].rep);
	u32 in[MLX5_ST_SZ_DW(query_q_counter_in)] = {};
	struct mlx5_core_dev *mdev;

	if (!rep || rep->vport == MLX5_VPORT_UPLINK)
		return 0;

	mdev = mlx5_eswitch_get_core_dev(rep->esw);
	if (!mdev)
		return -EOPNOTSUPP;

	RDMA_COMPAT_MLX5_VPORT_SET(query_q_counter_in, in, other_vport, 1);
	RDMA_COMPAT_MLX5_VPORT_SET(query_q_counter_in, in, vport_number, rep->vport);
	RDMA_COMPAT_MLX5_VPORT_SET(query_q_counter_in, in, aggregate, 1);
	return query_set(mdev, in, &counters->vport, values);
}

static int read_congestion(struct mlx5_ib_counters *counters, u32 port, u64 *values)
{
	struct mlx5_ib_fields *table = &counters->own;
	unsigned int first = table->start[MLX5_IB_CONGESTION];
	unsigned int count = table->start[MLX5_IB_CONGESTION + 1] - first;
	struct mlx5_core_dev *mdev;
	u64 sums[4];
	int ret;

	if (!count || WARN_ON(count > ARRAY_SIZE(sums)))
		return 0;

	/* The other function of a multi-port device may be absent. */
	mdev = mlx5_ib_get_native_port_mdev(counters->dev, port, NULL);
	if (!mdev)
		return 0;

	ret = mlx5_lag_query_cong_counters(mdev, sums, count, table->where + first);
	if (!ret)
		memcpy(values + first, sums, count * sizeof(*sums));
	mlx5_ib_put_native_port_mdev(counters->dev, port);
	return ret;
}

static int read_ppcnt(struct mlx5_ib_counters *counters, u64 *values)
{
	const struct mlx5_ib_fields *table = &counters->own;
	u32 reg[MLX5_ST_SZ_DW(ppcnt_reg)] = {};
	unsigned int i;
	int ret;

	if (table->start[MLX5_IB_PPCNT] == table->start[MLX5_IB_PPCNT + 1])
		return 0;

	MLX5_SET(ppcnt_reg, reg, local_port, 1);
	MLX5_SET(ppcnt_reg, reg, grp, MLX5_ETHERNET_EXTENDED_COUNTERS_GROUP);
	ret = mlx5_core_access_reg(counters->dev->mdev, reg, sizeof(reg), reg, sizeof(reg),
				   MLX5_REG_PPCNT, 0, 0);
	if (ret)
		return ret;

	for (i = table->start[MLX5_IB_PPCNT]; i < table->start[MLX5_IB_PPCNT + 1]; i++)
		values[i] = get_unaligned_be64((void *)reg + table->where[i]);
	return 0;
}

static int mlx5_ib_describe(struct ib_device *ibdev, u32 port,
			    struct rdma_counter_layout *layout)
{
	struct mlx5_ib_counters *counters = counters_of(ibdev);
	const struct mlx5_ib_fields *table = fields_of(counters, port);

	if (port ? counters->switchdev && !can_read_vports(counters->dev->mdev) :
		   !counters->switchdev)
		return -EOPNOTSUPP;

	layout->fields = table->fields;
	layout->num_fields = table->start[MLX5_IB_SOURCES];
	layout->bindable = port;
	return 0;
}

static void mlx5_ib_prefetch_sets(struct ib_device *ibdev, u32 port)
{
	if (counters_of(ibdev)->steering)
		mlx5_ib_steering_query(counters_of(ibdev)->steering);
}

static int stale_if(int error)
{
	return error ? RDMA_COUNTER_READ_STALE : 0;
}

/* A source that fails keeps its last values, and does not hold up the others. */
static int mlx5_ib_read_port(struct ib_device *ibdev, u32 port, u64 *values)
{
	struct mlx5_ib_counters *counters = counters_of(ibdev);
	int flags;

	if (is_switch_port(counters, port) && counters->dev->is_rep)
		return read_representor(counters, port, values);

	/* A device that is no representor counts its own traffic, under the same names. */
	if (is_switch_port(counters, port))
		return read_set(counters, port, mlx5_ib_get_counters_id(counters->dev, port - 1),
				values);

	flags = stale_if(read_set(counters, port, counters->default_sets[port ? port - 1 : 0],
				  values));
	flags |= stale_if(read_congestion(counters, port ?: 1, values));
	flags |= stale_if(read_ppcnt(counters, values));
	if (port)
		flags |= mlx5_ib_tally_read(mlx5_ib_port_tally(counters->steering, port),
					    &counters->own, values);
	return flags;
}

/*
 * A field rises once for a received packet at most, or else slowly. No set could explain
 * the answers that are sent. A bond's QPs all use one vport.
 */
static int mlx5_ib_read_packets(struct ib_device *ibdev, u32 port, u64 *packets)
{
	u32 out[MLX5_ST_SZ_DW(query_vport_counter_out)] = {};
	u32 in[MLX5_ST_SZ_DW(query_vport_counter_in)] = {};
	const void *first = MLX5_ADDR_OF(query_vport_counter_out, out, received_errors);
	const void *last = MLX5_ADDR_OF(query_vport_counter_out, out, received_eth_multicast);
	struct mlx5_core_dev *mdev = mlx5_ib_get_native_port_mdev(to_mdev(ibdev), port, NULL);
	int ret = 0;

	MLX5_SET(query_vport_counter_in, in, opcode, MLX5_CMD_OP_QUERY_VPORT_COUNTER);
	/* The other function of a multi-port device may be absent. */
	if (mdev) {
		ret = mlx5_cmd_exec_inout(mdev, query_vport_counter, in, out);
		mlx5_ib_put_native_port_mdev(to_mdev(ibdev), port);
	}
	/* Received and sent take turns. */
	for (*packets = 0; first <= last; first += 2 * MLX5_ST_SZ_BYTES(traffic_counter))
		*packets += MLX5_GET64(traffic_counter, first, packets);
	return ret;
}

static unsigned int mlx5_ib_budget(struct ib_device *ibdev)
{
	unsigned int pool = MLX5_CAP_GEN(to_mdev(ibdev)->mdev, max_qp_cnt);
	unsigned int sets = READ_ONCE(counter_sets);

	return min(sets, sets == DEFAULT_BUDGET ? pool - pool / 4 : pool);
}

static unsigned int mlx5_ib_reserve(struct ib_device *ibdev)
{
	int pool = min_t(int, MLX5_CAP_GEN(to_mdev(ibdev)->mdev, max_qp_cnt), MLX5_IB_MAX_SETS - 1);
	int taken = mlx5_ib_budget(ibdev) + counters_of(ibdev)->num_default_sets + NETDEV_SETS;

	return max(pool - taken, 0);
}

static int alloc_set(struct mlx5_ib_counters *counters, struct rdma_counter *counter)
{
	u8 *set_id = &to_mcounter(counter)->set_id;
	int ret;

	mlx5_ib_sets_retry_unfreed(counters, false);
	do
		ret = mlx5_ib_set_alloc(counters, MLX5_SHARED_RESOURCE_UID, set_id);
	while (!ret && !mlx5_ib_set_give_to(counters, *set_id, counter));
	return ret;
}

/* The set comes last: once a counter has it, a program may pin that. */
static int alloc_hardware(struct mlx5_ib_counters *counters, struct rdma_counter *counter,
			  struct netlink_ext_ack *extack)
{
	struct mlx5_ib_tally *tally = NULL;
	int ret;

	if (rdma_counter_has_optional(counter) && !counters->switchdev)
		tally = mlx5_ib_tally_create(counters->steering, counter->port, counter);
	if (IS_ERR(tally)) {
		NL_SET_ERR_MSG(extack, "Cannot allocate flow counters");
		return PTR_ERR(tally);
	}

	to_mcounter(counter)->tally = tally;
	ret = alloc_set(counters, counter);
	if (ret == -ENOSPC)
		NL_SET_ERR_MSG(extack, "The device has no counter set left");
	if (ret && tally)
		mlx5_ib_tally_destroy(tally);
	return ret;
}

static int mlx5_ib_counter_alloc(struct rdma_counter *counter,
				 struct netlink_ext_ack *extack)
{
	struct mlx5_ib_counters *counters = counters_of(counter->device);
	int ret;

	ret = rdma_counter_take_from_budget(&counters->sets_in_use,
					    mlx5_ib_budget(counter->device) +
					    rdma_counter_overdraft(counter), extack);
	if (ret)
		return ret;

	ret = alloc_hardware(counters, counter, extack);
	if (ret)
		atomic_dec(&counters->sets_in_use);
	return ret;
}

static void mlx5_ib_counter_free(struct rdma_counter *counter)
{
	struct mlx5_ib_counters *counters = counters_of(counter->device);
	struct mlx5_ib_counter *mcounter = to_mcounter(counter);

	if (mcounter->tally)
		mlx5_ib_tally_destroy(mcounter->tally);
	mlx5_ib_set_free(counters, mcounter->set_id);
	atomic_dec(&counters->sets_in_use);
}

/* The optional fields are as of their last query. */
static int mlx5_ib_counter_read_set(struct rdma_counter *counter, u64 *values)
{
	struct mlx5_ib_counters *counters = counters_of(counter->device);
	struct mlx5_ib_counter *mcounter = to_mcounter(counter);
	int ret;

	ret = read_set(counters, counter->port, mcounter->set_id, values);
	if (ret || !mcounter->tally)
		return ret;
	return mlx5_ib_tally_read(mcounter->tally, &counters->own, values);
}

static int mlx5_ib_counter_read(struct rdma_counter *counter, u64 *values)
{
	struct mlx5_ib_tally *tally = to_mcounter(counter)->tally;
	int flags = tally ? stale_if(mlx5_ib_tally_query(tally)) : 0;
	int ret = mlx5_ib_counter_read_set(counter, values);

	return ret < 0 ? ret : ret | flags;
}

static int mlx5_ib_set_optional(struct ib_device *ibdev, u32 port,
				unsigned int index, bool enable,
				struct netlink_ext_ack *extack)
{
	struct mlx5_ib_counters *counters = counters_of(ibdev);
	int ret;

	ret = mlx5_ib_steering_switch(counters->steering, port, counters->own.where[index], enable,
				      extack);
	if (mlx5_ib_steering_rx_is_port_wide(counters->steering))
		mlx5_ib_make_rx_port_wide(&counters->own);
	return ret;
}

static const char *mlx5_ib_obstacle(struct ib_device *ibdev, u32 port, unsigned int index)
{
	struct mlx5_ib_counters *counters = counters_of(ibdev);

	return mlx5_ib_steering_obstacle(counters->steering, counters->own.where[index]);
}

static const struct rdma_counter_ops mlx5_ib_counter_ops = {
	.priv_size = sizeof(struct mlx5_ib_counter),
	.describe = mlx5_ib_describe,
	.read_port = mlx5_ib_read_port,
	.alloc = mlx5_ib_counter_alloc,
	.free = mlx5_ib_counter_free,
	.read = mlx5_ib_counter_read,
	.bind = mlx5_ib_counter_bind,
	.unbind = mlx5_ib_counter_unbind,
	.set_optional = mlx5_ib_set_optional,
	.prefetch_sets = mlx5_ib_prefetch_sets,
	.read_prefetched = mlx5_ib_counter_read_set,
	.read_errors = mlx5_ib_counter_read_set,
	.read_packets = mlx5_ib_read_packets,
	.concurrent = true,
	.budget = mlx5_ib_budget,
	.reserve = mlx5_ib_reserve,
	.was_bound_late = mlx5_ib_was_bound_late,
	.obstacle = mlx5_ib_obstacle,
	.connection = mlx5_ib_connection,
	.subtype = mlx5_ib_subtype,
	.has_failed = mlx5_ib_has_failed,
	.progress = mlx5_ib_progress,
	.udp_port = mlx5_ib_udp_port,
	.traffic_class = mlx5_ib_traffic_class,
	.counts_failure = mlx5_ib_counts_failure,
	.move = mlx5_ib_counter_move,
};

static int alloc_default_sets(struct mlx5_ib_counters *counters)
{
	struct mlx5_core_dev *mdev = counters->dev->mdev;
	u16 uid = MLX5_CAP_GEN(mdev, log_max_uctx) ? MLX5_SHARED_RESOURCE_UID : 0;
	unsigned int i;
	int ret;

	for (i = 0; i < counters->num_default_sets; i++) {
		ret = mlx5_ib_set_alloc(counters, uid, &counters->default_sets[i]);
		if (ret) {
			mlx5_ib_warn(counters->dev,
				     "no default counter set for port %u: %d\n",
				     i + 1, ret);
			return ret;
		}
	}
	return 0;
}

int mlx5_ib_counters_init(struct mlx5_ib_dev *dev)
{
	bool switchdev = is_mdev_switchdev_mode(dev->mdev);
	unsigned int num_sets = dev->num_ports;
	struct mlx5_ib_counters *counters;
	int ret = -ENOMEM;

	ib_set_device_ops(&dev->ib_dev, &mlx5_ib_flow_counters_ops);
	if (!MLX5_CAP_GEN(dev->mdev, max_qp_cnt))
		return 0;

	/* One for the device's statistics, one for all ports that have any. */
	if (switchdev)
		num_sets = min(num_sets, can_read_vports(dev->mdev) ? 2U : 1U);

	counters = kzalloc(struct_size(counters, default_sets, num_sets), GFP_KERNEL);
	if (!counters)
		return -ENOMEM;

	counters->dev = dev;
	spin_lock_init(&counters->lock);
	INIT_LIST_HEAD(&counters->strays);
	counters->switchdev = switchdev;
	counters->num_default_sets = num_sets;
	mlx5_ib_list_own_fields(dev->mdev, &counters->own);
	mlx5_ib_list_vport_fields(dev, &counters->vport);
	dev->counters = counters;

	if (!switchdev)
		counters->steering = mlx5_ib_steering_create(dev);
	if (switchdev || counters->steering)
		ret = alloc_default_sets(counters) ?:
		      rdma_counter_set_provider(&dev->ib_dev, &mlx5_ib_counter_ops);
	if (ret)
		mlx5_ib_counters_cleanup(dev);
	return ret;
}

void mlx5_ib_counters_cleanup(struct mlx5_ib_dev *dev)
{
	struct mlx5_ib_counters *counters = dev->counters;
	unsigned int i;

	if (!counters)
		return;

	WARN_ON(atomic_read(&counters->sets_in_use) || !list_empty(&counters->strays));
	if (counters->steering)
		mlx5_ib_steering_destroy(counters->steering);
	for (i = 0; i < counters->num_default_sets; i++)
		if (counters->default_sets[i])
			mlx5_ib_set_free(counters, counters->default_sets[i]);
	mlx5_ib_sets_retry_unfreed(counters, true);

	dev->counters = NULL;
	kfree(counters);
}
