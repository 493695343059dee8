// SPDX-License-Identifier: GPL-2.0
/*
 * mlx4's counters table. It is compiled in here, against a pool in memory that
 * takes the place of mlx4_core's four functions.
 */
#include <kunit/test.h>

#include "../../../drivers/infiniband/hw/mlx4/counters.c"

#define POOL 8
#define SINK (POOL - 1)

struct pool {
	struct mlx4_dev dev;
	struct mlx4_ib_counter_table table;
	struct kunit *test;
	unsigned long taken;
	unsigned int frees;
	int defaults[MLX4_MAX_PORTS];
	u64 frames[POOL];
	bool queries_fail;
};

static struct pool *to_pool(struct mlx4_dev *dev)
{
	return container_of(dev, struct pool, dev);
}

int mlx4_counter_alloc(struct mlx4_dev *dev, u32 *index, u8 usage)
{
	struct pool *pool = to_pool(dev);

	*index = ffz(pool->taken);
	if (*index == SINK)
		return -ENOSPC;
	__set_bit(*index, &pool->taken);
	return 0;
}

void mlx4_counter_free(struct mlx4_dev *dev, u32 index)
{
	struct pool *pool = to_pool(dev);

	KUNIT_EXPECT_GE(pool->test, index, MLX4_MAX_PORTS);
	KUNIT_EXPECT_TRUE(pool->test, __test_and_clear_bit(index, &pool->taken));
	pool->frees++;
}

int mlx4_get_default_counter_index(struct mlx4_dev *dev, int port)
{
	return to_pool(dev)->defaults[port - 1];
}

int mlx4_get_counter_stats(struct mlx4_dev *dev, int index,
			   struct mlx4_counter *counter, int reset)
{
	struct pool *pool = to_pool(dev);

	KUNIT_ASSERT_LT(pool->test, (u32)index, SINK);
	be64_add_cpu(&counter->rx_frames, pool->frames[index]);
	return pool->queries_fail ? -EIO : 0;
}

/* Port 1 is InfiniBand and port 2 Ethernet. mlx4_core has the indices 0 and 1. */
static int pool_init(struct kunit *test)
{
	struct pool *pool = kunit_kzalloc(test, sizeof(*pool), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, pool);
	pool->test = test;
	pool->taken = 3;
	pool->defaults[1] = 1;
	pool->dev.caps.max_counters = POOL;
	pool->dev.caps.port_mask[1] = MLX4_PORT_TYPE_IB;
	pool->dev.caps.port_mask[2] = MLX4_PORT_TYPE_ETH;
	test->priv = pool;
	return 0;
}

static struct mlx4_ib_counter_table *load(struct pool *pool)
{
	mlx4_ib_table_init(&pool->table, &pool->dev, 2);
	return &pool->table;
}

static u64 frames_of(struct mlx4_ib_counter_table *table, struct mlx4_ib_tally *tally)
{
	u64 values[MLX4_IB_TRAFFIC_FIELDS];

	mlx4_ib_tally_read(table, tally, values);
	return values[MLX4_IB_RX_FRAMES];
}

static void only_ethernet_ports_take_an_index(struct kunit *test)
{
	struct pool *pool = test->priv;
	struct mlx4_ib_counter_table *table = load(pool);

	KUNIT_EXPECT_EQ(test, mlx4_ib_port_tally(table, 1)->index, 0);
	KUNIT_EXPECT_EQ(test, mlx4_ib_port_tally(table, 2)->index, 2);
	mlx4_ib_table_cleanup(table);
	KUNIT_EXPECT_EQ(test, pool->taken, 3);
}

static void empty_pool_leaves_the_cores_index(struct kunit *test)
{
	struct pool *pool = test->priv;
	struct mlx4_ib_counter_table *table;

	pool->taken = BIT(SINK) - 1;
	table = load(pool);
	pool->frames[1] = 4;
	KUNIT_EXPECT_EQ(test, frames_of(table, mlx4_ib_port_tally(table, 2)), 4);
	KUNIT_EXPECT_EQ(test, mlx4_ib_index_add(table, mlx4_ib_port_tally(table, 2)), -ENOSPC);
	mlx4_ib_table_cleanup(table);
	KUNIT_EXPECT_EQ(test, pool->frees, 0);
}

static void sink_and_no_index_are_never_read(struct kunit *test)
{
	struct pool *pool = test->priv;
	struct mlx4_ib_counter_table *table;

	pool->taken = BIT(SINK) - 1;
	pool->defaults[0] = SINK;
	pool->defaults[1] = -1;
	table = load(pool);
	KUNIT_EXPECT_EQ(test, frames_of(table, mlx4_ib_port_tally(table, 1)), 0);
	KUNIT_EXPECT_EQ(test, frames_of(table, mlx4_ib_port_tally(table, 2)), 0);
	mlx4_ib_table_cleanup(table);
	KUNIT_EXPECT_EQ(test, pool->frees, 0);
}

static void bonded_ports_share_an_index_freed_once(struct kunit *test)
{
	struct pool *pool = test->priv;
	struct mlx4_ib_counter_table *table;
	int private;

	pool->dev.flags = MLX4_FLAG_BONDED;
	pool->dev.caps.port_mask[1] = MLX4_PORT_TYPE_ETH;
	table = load(pool);
	KUNIT_EXPECT_EQ(test, pool->taken, 7);
	KUNIT_EXPECT_EQ(test, mlx4_ib_port_tally(table, 2)->index, 2);

	/* A QP on the second physical port counts for the one port that users see. */
	private = mlx4_ib_index_add(table, mlx4_ib_port_tally(table, 2));
	KUNIT_ASSERT_EQ(test, private, 3);
	pool->frames[2] = 1;
	pool->frames[private] = 20;
	KUNIT_EXPECT_EQ(test, frames_of(table, mlx4_ib_port_tally(table, 1)), 21);

	mlx4_ib_index_retire(table, mlx4_ib_port_tally(table, 2), private);
	mlx4_ib_table_cleanup(table);
	KUNIT_EXPECT_EQ(test, pool->frees, 2);
}

static void tally_never_falls(struct kunit *test)
{
	struct pool *pool = test->priv;
	struct mlx4_ib_counter_table *table = load(pool);
	struct mlx4_ib_tally *tally = mlx4_ib_port_tally(table, 1);
	int index;

	pool->frames[3] = 999;
	index = mlx4_ib_index_add(table, tally);
	KUNIT_ASSERT_EQ(test, index, 3);
	pool->frames[index] += 5;
	pool->frames[0] = 70;
	mlx4_ib_index_retire(table, tally, index);
	KUNIT_EXPECT_EQ(test, frames_of(table, tally), 75);

	pool->frames[0] = 2;
	pool->queries_fail = true;
	KUNIT_EXPECT_EQ(test, frames_of(table, tally), 75);
	pool->queries_fail = false;
	KUNIT_EXPECT_EQ(test, frames_of(table, tally), 77);
	mlx4_ib_table_cleanup(table);
}

static void index_that_cannot_be_read_yet_is_kept(struct kunit *test)
{
	struct pool *pool = test->priv;
	struct mlx4_ib_counter_table *table;

	pool->queries_fail = true;
	table = load(pool);
	KUNIT_EXPECT_EQ(test, mlx4_ib_port_tally(table, 2)->index, 2);
	pool->queries_fail = false;
	pool->frames[2] = 6;
	KUNIT_EXPECT_EQ(test, frames_of(table, mlx4_ib_port_tally(table, 2)), 6);
	mlx4_ib_table_cleanup(table);
	KUNIT_EXPECT_EQ(test, pool->frees, 1);
}

static struct kunit_case mlx4_table_cases[] = {
	KUNIT_CASE(only_ethernet_ports_take_an_index),
	KUNIT_CASE(empty_pool_leaves_the_cores_index),
	KUNIT_CASE(sink_and_no_index_are_never_read),
	KUNIT_CASE(bonded_ports_share_an_index_freed_once),
	KUNIT_CASE(tally_never_falls),
	KUNIT_CASE(index_that_cannot_be_read_yet_is_kept),
	{}
};

static struct kunit_suite mlx4_table_suite = {
	.name = "mlx4_table",
	.init = pool_init,
	.test_cases = mlx4_table_cases,
};

kunit_test_suite(mlx4_table_suite);
