// SPDX-License-Identifier: GPL-2.0
/*
 * Commands that programs write themselves, and the DC targets of the verbs. With job
 * accounting on, the one byte that names a set is changed to the job's. With it off,
 * nothing is changed, unless it names a job's set on another port.
 *
 * A command is the kernel's copy, so no thread can change it. But only its first 16
 * bytes are sure to exist, and any value in it may be wrong.
 */
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/uverbs_std_types.h>

#include "counters_priv.h"
#include "devx.h"
#include "qp.h"

#define DEVX_BYTE(command, type, field) devx_byte(command, MLX5_BYTE_OFF(type, field))
#define DEVX_GET(command, type, field) devx_value(DEVX_BYTE(command, type, field))
#define DEVX_SAME_STATE U8_MAX

/**
 * struct devx_command - one command on its way
 * @dev: the device
 * @in: the request
 * @out: for the answer
 * @in_size: in bytes
 * @out_size: likewise
 * @dct: what a CREATE_DCT fills in
 * @member: what it is about, or NULL; this and the rest are for devx_send() to fill in
 * @set_byte: the byte that names a set, or NULL
 * @path: what it connects its QP by, or NULL
 * @state: the one that it gives its QP, or %DEVX_SAME_STATE
 * @port: the one that it gives its QP, if it does and that exists; or 0
 * @gives_port: it does, whether that exists or not
 * @takes_set: the firmware heeds @set_byte
 */
struct devx_command {
	struct mlx5_ib_dev *dev;
	void *in;
	void *out;
	int in_size;
	int out_size;
	struct mlx5_core_dct *dct;
	struct mlx5_ib_member *member;
	u8 *set_byte;
	const void *path;
	u8 state;
	u8 port;
	bool gives_port;
	bool takes_set;
};

/* Return: NULL if the command is too short for it. */
static u8 *devx_byte(const struct devx_command *command, int offset)
{
	return offset < command->in_size ? command->in + offset : NULL;
}

static u8 devx_value(const u8 *byte)
{
	return byte ? *byte : 0;
}

static u16 devx_opcode(const void *in)
{
	return MLX5_GET(general_obj_in_cmd_hdr, in, opcode);
}

static u16 devx_uid(const struct devx_command *command)
{
	return MLX5_GET(general_obj_in_cmd_hdr, command->in, uid);
}

static int devx_send_as_it_is(struct devx_command *command)
{
	if (command->dct)
		return mlx5_core_create_dct(command->dev, command->dct, command->in,
					    command->in_size, command->out, command->out_size);
	return mlx5_cmd_do(command->dev->mdev, command->in, command->in_size, command->out,
			   command->out_size);
}

/* Every transition of a QP has the layout of the first. */
static bool devx_asks_for(const struct devx_command *command, u32 optional_parameter)
{
	return DEVX_BYTE(command, rst2init_qp_in, qpc) &&
	       (MLX5_GET(rst2init_qp_in, command->in, opt_param_mask) & optional_parameter);
}

static void devx_read_port(struct devx_command *command, u8 port)
{
	struct mlx5_ib_dev *dev = command->dev;

	/* In a bond the number is an affinity. */
	if (port != 1 && dev->num_ports == 1 && mlx5_lag_is_active(dev->mdev))
		port = 1;
	command->port = port <= dev->num_ports ? port : 0;
	command->gives_port = true;
}

/* Find what the command means for counting. */
static void devx_read(struct devx_command *command)
{
	u8 *qp_set = DEVX_BYTE(command, rst2init_qp_in, qpc.counter_set_id);
	u8 *qp_port = DEVX_BYTE(command, rst2init_qp_in, qpc.primary_address_path.vhca_port_num);
	u8 *moved_set = devx_asks_for(command, MLX5_QP_OPTPAR_COUNTER_SET_ID) ? qp_set : NULL;

	command->state = DEVX_SAME_STATE;

	switch (devx_opcode(command->in)) {
	case MLX5_CMD_OP_RST2INIT_QP:
		command->state = IB_QPS_INIT;
		command->set_byte = qp_set;
		command->takes_set = true;
		devx_read_port(command, devx_value(qp_port));
		break;
	case MLX5_CMD_OP_INIT2INIT_QP:
		command->set_byte = moved_set;
		if (devx_asks_for(command, MLX5_QP_OPTPAR_PRI_PORT))
			devx_read_port(command, devx_value(qp_port));
		break;
	case MLX5_CMD_OP_INIT2RTR_QP:
		command->state = IB_QPS_RTR;
		command->set_byte = moved_set;
		if (DEVX_BYTE(command, init2rtr_qp_in, qpc.secondary_address_path))
			command->path = MLX5_ADDR_OF(init2rtr_qp_in, command->in,
						     qpc.primary_address_path);
		break;
	case MLX5_CMD_OP_RTS2RTS_QP:
		command->takes_set = true;
		fallthrough;
	case MLX5_CMD_OP_RTR2RTS_QP:
	case MLX5_CMD_OP_SQERR2RTS_QP:
		command->state = IB_QPS_RTS;
		command->set_byte = moved_set;
		break;
	case MLX5_CMD_OP_2ERR_QP:
		command->state = IB_QPS_ERR;
		break;
	case MLX5_CMD_OP_2RST_QP:
		command->state = IB_QPS_RESET;
		break;
	case MLX5_CMD_OP_CREATE_DCT:
		command->state = IB_QPS_RTR;
		command->set_byte =
			DEVX_BYTE(command, create_dct_in, dct_context_entry.counter_set_id);
		command->takes_set = true;
		devx_read_port(command, DEVX_GET(command, create_dct_in, dct_context_entry.port));
		break;
	case MLX5_CMD_OP_CREATE_RQ:
		command->set_byte = DEVX_BYTE(command, create_rq_in, ctx.counter_set_id);
		command->takes_set = true;
		break;
	case MLX5_CMD_OP_MODIFY_RQ:
		if (DEVX_BYTE(command, modify_rq_in, ctx.counter_set_id) &&
		    (MLX5_GET64(modify_rq_in, command->in, modify_bitmask) &
		     MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID))
			command->set_byte = DEVX_BYTE(command, modify_rq_in, ctx.counter_set_id);
		command->takes_set = true;
		break;
	}
}

static bool devx_has_jobs(const struct devx_command *command, u32 port)
{
	return rdma_counter_port_has_jobs(&command->dev->ib_dev, port);
}

static int devx_send_with_set(struct devx_command *command)
{
	struct mlx5_ib_member *member = command->member;
	u8 *set_byte = command->set_byte;
	u32 port = command->port ?: member->port;
	u8 asked_id = *set_byte, fallback;
	struct mlx5_ib_set_hold asked;
	bool is_anothers;
	int ret;

	asked = mlx5_ib_set_hold(command->dev->counters, asked_id, devx_uid(command));
	is_anothers = asked.port && devx_has_jobs(command, asked.port) &&
		      !(asked.counter && asked.counter == member->wanted);
	fallback = is_anothers ? 0 : asked_id;

	if (devx_has_jobs(command, port) && !asked.is_own)
		*set_byte = mlx5_ib_member_first_set(member, port - 1);
	else if (is_anothers)
		*set_byte = mlx5_ib_get_counters_id(command->dev, port - 1);

	ret = devx_send_as_it_is(command);
	if (ret == -EREMOTEIO && *set_byte != asked_id) {
		*set_byte = fallback;
		memset(command->out, 0, command->out_size);
		ret = devx_send_as_it_is(command);
	} else if (ret == -EREMOTEIO && asked.was_a_jobs && !asked.port && !asked.is_own) {
		/* A disable has freed the set that UCX remembers. On stock that is the default. */
		*set_byte = mlx5_ib_get_counters_id(command->dev, port - 1);
		memset(command->out, 0, command->out_size);
		ret = devx_send_as_it_is(command);
	}

	if (!ret && command->takes_set)
		mlx5_ib_member_chosen(command->member, *set_byte, asked);
	else
		mlx5_ib_set_release(command->dev->counters, asked);
	return ret;
}

static int devx_send_locked(void *data)
{
	struct devx_command *command = data;
	struct mlx5_ib_member *member = command->member;
	int ret;

	guard(mutex)(mlx5_ib_identify(member).mutex);

	ret = command->set_byte ? devx_send_with_set(command) : devx_send_as_it_is(command);
	if (ret)
		return ret;

	/* Too short to name a set, and yet accepted. */
	if (!command->set_byte && command->port && member->state == IB_QPS_RESET)
		mlx5_ib_member_chosen(member, 0, (struct mlx5_ib_set_hold){});
	if (command->port)
		member->port = command->port;
	if (command->state != DEVX_SAME_STATE)
		mlx5_ib_member_reached(member, command->state);
	if (command->path)
		WRITE_ONCE(member->udp_port, MLX5_GET(ads, command->path, udp_sport));
	if (command->dct) {
		WRITE_ONCE(mlx5_ib_identify(member).ibqp->qp_num, command->dct->mqp.qpn);
		mlx5_ib_member_resume(member, false);
	}
	return 0;
}

static int devx_send_with_port(void *data)
{
	struct devx_command *command = data;
	struct mlx5_ib_identity qp = mlx5_ib_identify(command->member);
	int ret;

	/* The core copes with a thread that races with this one. */
	if (command->port && data_race(command->member->state) == IB_QPS_RESET)
		return rdma_counter_init_unseen(qp.ibqp, command->port, devx_send_locked, command);

	ret = devx_send_locked(command);
	if (ret)
		return ret;

	/* Firmware that takes a port which does not exist is held to mean the first. */
	scoped_guard(mutex, qp.mutex)
		command->member->port = command->port ?: 1;
	return rdma_counter_init_unseen(qp.ibqp, command->port ?: 1, NULL, NULL);
}

/* Return: the attributes that it has filled in. */
static int devx_read_peer(const struct devx_command *command, struct ib_qp_attr *attr)
{
	const void *path = command->path;
	bool is_roce;

	if (!path)
		return 0;

	is_roce = MLX5_CAP_GEN(command->dev->mdev, port_type) == MLX5_CAP_PORT_TYPE_ETH;
	attr->dest_qp_num = MLX5_GET(init2rtr_qp_in, command->in, qpc.remote_qpn);
	attr->ah_attr.type = is_roce ? RDMA_AH_ATTR_TYPE_ROCE : RDMA_AH_ATTR_TYPE_IB;
	rdma_ah_set_dlid(&attr->ah_attr, MLX5_GET(ads, path, rlid));
	if (is_roce || MLX5_GET(ads, path, grh)) {
		rdma_ah_set_ah_flags(&attr->ah_attr, IB_AH_GRH);
		rdma_ah_set_dgid_raw(&attr->ah_attr, MLX5_ADDR_OF(ads, path, rgid_rip));
		attr->ah_attr.grh.sgid_index = MLX5_GET(ads, path, src_addr_index);
		attr->ah_attr.grh.traffic_class = is_roce ? MLX5_GET(ads, path, dscp) << 2 :
							    MLX5_GET(ads, path, tclass);
	}
	return IB_QP_AV | IB_QP_DEST_QPN;
}

/*
 * For an object that is no member. If it should be, memory has been short. Nothing could keep
 * a counter's set for it, so it gets the default set, and its job hears of that.
 */
static int devx_send_for_nobody(struct devx_command *command)
{
	struct mlx5_ib_dev *dev = command->dev;
	u8 *set_byte = command->set_byte;
	struct mlx5_ib_set_hold asked;

	if (set_byte) {
		asked = mlx5_ib_set_hold(dev->counters, *set_byte, devx_uid(command));
		if (asked.id && !asked.is_own)
			*set_byte = mlx5_ib_get_counters_id(dev, asked.port - 1);
		mlx5_ib_set_release(dev->counters, asked);
	}
	if (command->gives_port)
		rdma_counter_missed_unseen(&dev->ib_dev, command->port ?: 1);
	return devx_send_as_it_is(command);
}

/* @member may be NULL. */
static int devx_send(struct devx_command *command, struct mlx5_ib_member *member)
{
	struct ib_qp_attr attr = {};
	int (*send)(void *data);

	devx_read(command);
	if (!member)
		return devx_send_for_nobody(command);

	command->member = member;
	send = command->gives_port ? devx_send_with_port : devx_send_locked;
	if (command->state == DEVX_SAME_STATE)
		return send(command);

	attr.qp_state = command->state;
	return rdma_counter_modify_unseen(mlx5_ib_identify(member).ibqp, &attr,
					  IB_QP_STATE | devx_read_peer(command, &attr),
					  send, command);
}

/* @standin may be NULL. */
static int devx_send_for(struct devx_command *command, struct mlx5_ib_standin *standin)
{
	return devx_send(command, standin ? &standin->member : NULL);
}

/* For an object that takes its set as it is made. Return: its stand-in, NULL, or an error. */
static struct mlx5_ib_standin *devx_send_for_new(struct devx_command *command,
						 struct ib_ucontext *context, enum ib_qp_type type)
{
	struct mlx5_ib_standin *standin =
		mlx5_ib_standin_create(command->dev, context, type, devx_uid(command), 0);
	int ret = devx_send_for(command, standin);

	if (ret)
		mlx5_ib_standin_destroy(standin);
	return ret ? ERR_PTR(ret) : standin;
}

static enum ib_qp_type devx_qp_type(const struct devx_command *command)
{
	switch (DEVX_GET(command, create_qp_in, qpc.st)) {
	case MLX5_QP_ST_RC:
		return IB_QPT_RC;
	case MLX5_QP_ST_UC:
		return IB_QPT_UC;
	case MLX5_QP_ST_UD:
		return IB_QPT_UD;
	case MLX5_QP_ST_XRC:
		return IB_QPT_XRC_INI;
	case MLX5_QP_ST_DCI:
		return MLX5_IB_QPT_DCI;
	default:
		return IB_QPT_DRIVER;
	}
}

int mlx5_ib_devx_send_create(struct mlx5_ib_dev *dev, struct devx_obj *obj,
			     struct ib_ucontext *context, void *in, int in_size, void *out,
			     int out_size)
{
	u16 opcode = devx_opcode(in);
	bool is_dct = opcode == MLX5_CMD_OP_CREATE_DCT;
	struct devx_command command = {
		.dev = dev, .in = in, .out = out, .in_size = in_size, .out_size = out_size,
		.dct = is_dct ? &obj->core_dct : NULL,
	};
	struct mlx5_ib_standin *standin;
	int ret;

	if (dev->counters && (is_dct || opcode == MLX5_CMD_OP_CREATE_RQ)) {
		standin = devx_send_for_new(&command, context,
					    is_dct ? MLX5_IB_QPT_DCT : IB_QPT_RAW_PACKET);
		obj->standin = IS_ERR(standin) ? NULL : standin;
		return PTR_ERR_OR_ZERO(standin);
	}

	ret = devx_send_as_it_is(&command);
	if (ret || !dev->counters)
		return ret;

	if (opcode == MLX5_CMD_OP_CREATE_QP)
		obj->standin = mlx5_ib_standin_create(dev, context, devx_qp_type(&command),
						      devx_uid(&command),
						      MLX5_GET(create_qp_out, out, qpn));
	else if (opcode == MLX5_CMD_OP_ALLOC_Q_COUNTER)
		mlx5_ib_set_note_own(dev->counters,
				     MLX5_GET(alloc_q_counter_out, out, counter_set_id), obj,
				     devx_uid(&command));
	return 0;
}

/* A WQ gets one with its first command through DEVX. */
static struct mlx5_ib_standin *devx_standin_of_wq(const struct devx_command *command,
						  struct ib_uobject *uobject)
{
	struct mlx5_ib_standin *new, *old;

	new = mlx5_ib_standin_create(command->dev, uobject->context, IB_QPT_RAW_PACKET,
				     devx_uid(command), 0);
	if (new)
		mlx5_ib_standin_may_stray(new);
	old = cmpxchg(&to_mrwq(uobject->object)->standin, NULL, new);
	if (old)
		mlx5_ib_standin_destroy(new);
	return old ?: new;
}

/* The driver has checked that the command is about @uobject. */
int mlx5_ib_devx_send_modify(struct mlx5_ib_dev *dev, struct uverbs_attr_bundle *attrs,
			     struct ib_uobject *uobject, void *in, void *out, int out_size)
{
	int in_size = uverbs_attr_get_len(attrs, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN);
	struct devx_command command = {
		.dev = dev, .in = in, .out = out, .in_size = in_size, .out_size = out_size,
	};

	switch (dev->counters ? uobj_get_object_id(uobject) : UVERBS_OBJECT_DEVICE) {
	case MLX5_IB_OBJECT_DEVX_OBJ:
		return devx_send_for(&command, ((struct devx_obj *)uobject->object)->standin);
	case UVERBS_OBJECT_QP:
		return devx_send(&command, to_member(((struct ib_qp *)uobject->object)->real_qp));
	case UVERBS_OBJECT_WQ:
		return devx_send_for(&command, devx_standin_of_wq(&command, uobject));
	default:
		return devx_send_as_it_is(&command);
	}
}

/* It may come twice before the end. */
void mlx5_ib_devx_destroy_begin(struct devx_obj *obj)
{
	if (obj->standin)
		mlx5_ib_standin_destroy_begin(obj->standin);
}

void mlx5_ib_devx_destroy_end(struct devx_obj *obj, int error)
{
	struct mlx5_ib_counters *counters = obj->ib_dev->counters;

	if (obj->standin)
		mlx5_ib_standin_destroy_end(obj->standin, error);
	else if (counters && !error && devx_opcode(obj->dinbox) == MLX5_CMD_OP_DEALLOC_Q_COUNTER)
		mlx5_ib_set_forget_own(counters,
				       MLX5_GET(dealloc_q_counter_in, obj->dinbox, counter_set_id),
				       obj);
}

/*
 * The driver holds no lock on a DC target, so two threads may create it, or undo that.
 * One that works on its stand-in leaves an error pointer in the place meanwhile.
 */
int mlx5_ib_dct_send_create(struct mlx5_ib_qp *qp, void *out, int out_size)
{
	u32 in[MLX5_ST_SZ_DW(create_dct_in)];
	struct devx_command command = {
		.dev = to_mdev(qp->ibqp.device), .in = in, .out = out, .in_size = sizeof(in),
		.out_size = out_size, .dct = &qp->dct.mdct,
	};
	struct mlx5_ib_standin *standin;

	/* The driver sets this only as it sends the command, and prints it with a refusal. */
	MLX5_SET(create_dct_in, qp->dct.in, opcode, MLX5_CMD_OP_CREATE_DCT);
	memcpy(in, qp->dct.in, sizeof(in));
	if (!command.dev->counters || !qp->ibqp.pd->uobject)
		return devx_send_as_it_is(&command);
	if (cmpxchg(&qp->counting.standin, NULL, ERR_PTR(-EBUSY)))
		return -EINVAL;

	standin = devx_send_for_new(&command, qp->ibqp.pd->uobject->context, MLX5_IB_QPT_DCT);
	if (!IS_ERR_OR_NULL(standin))
		mlx5_ib_standin_may_stray(standin);
	xchg(&qp->counting.standin, IS_ERR(standin) ? NULL : standin);
	return PTR_ERR_OR_ZERO(standin);
}

int mlx5_ib_dct_send_destroy(struct mlx5_ib_qp *qp)
{
	struct mlx5_ib_standin *standin = xchg(&qp->counting.standin, ERR_PTR(-EBUSY));
	int ret;

	if (!IS_ERR_OR_NULL(standin))
		mlx5_ib_standin_destroy_begin(standin);
	ret = mlx5_core_destroy_dct(to_mdev(qp->ibqp.device), &qp->dct.mdct);
	if (!IS_ERR_OR_NULL(standin))
		mlx5_ib_standin_destroy_end(standin, ret);
	if (!IS_ERR(standin))
		xchg(&qp->counting.standin, ret ? standin : NULL);
	return ret;
}
