// SPDX-License-Identifier: GPL-2.0
/* The kernel's accounts: as they are, as they end, and their connections. */
#include <errno.h>
#include <poll.h>

#include "accounts.h"
#include "nests.h"

/* Any message about a job. An account is its start, so rules can be shared. */
struct row {
	struct connection qp;
	bool is_split;
	__u64 lost;
	__u32 qp_type;
	__u32 qp_state;
	const char *module;
};

struct listing {
	struct kernel *kernel;
	account_fn take_account;
	connection_fn take_connection;
	void *data;
	/* The last link whose LID was needed, and that */
	struct link link;
	char lid[ADDRESS_SIZE];
};

static bool take_field(const struct nlattr *nest, void *account)
{
	return field_parse(nest, append(&((struct account *)account)->fields));
}

static bool take_gaps(const struct nlattr *nest, void *data)
{
	struct account *account = data;
	const struct nlattr *attr;

	account->knows_gaps = true;
	mnl_attr_for_each_nested(attr, nest) {
		int reason = mnl_attr_get_type(attr) - RDMA_COUNTERS_A_REASON_NO_SET;

		if (reason >= 0 && mnl_attr_validate(attr, MNL_TYPE_U64))
			return false;
		/* Later modules may have more reasons. */
		if (reason >= 0)
			account->uncounted[reason < NUM_REASONS ? reason : OTHER_REASON] +=
				mnl_attr_get_u64(attr);
	}
	return true;
}

static bool take_failed(const struct nlattr *nest, void *account)
{
	return peer_parse(nest, append(&((struct account *)account)->failed));
}

static bool take_part(const struct nlattr *nest, void *data)
{
	struct account *account = data;
	struct peer *part = append(&account->parts);
	const struct field *field;

	for_each(field, &account->fields)
		append(&part->fields)[0] = *field;
	return peer_parse(nest, part);
}

static bool take_peer(const struct nlattr *nest, void *qp)
{
	return peer_parse(nest, &((struct connection *)qp)->peer);
}

static bool take_local(const struct nlattr *nest, void *qp)
{
	return peer_parse(nest, &((struct connection *)qp)->local);
}

static bool take_link_downs(const struct nlattr *attr, void *account)
{
	((struct account *)account)->link_downs = (struct total){ mnl_attr_get_u32(attr), true };
	return true;
}

static bool take_registered(const struct nlattr *attr, void *data)
{
	struct account *account = data;

	account->registered_bytes = (struct total){ mnl_attr_get_u64(attr), true };
	return true;
}

static const struct rule row_rules[] = {
	[RDMA_COUNTERS_A_DEV_INDEX] = INTO(account, link.index),
	[RDMA_COUNTERS_A_DEV_NAME] = INTO(account, link.device),
	[RDMA_COUNTERS_A_PORT] = INTO(account, link.port),
	[RDMA_COUNTERS_A_ID] = INTO(account, id),
	[RDMA_COUNTERS_A_STATE] = INTO(account, state),
	[RDMA_COUNTERS_A_CGROUP] = INTO(account, cgroup),
	[RDMA_COUNTERS_A_CGROUP_ID] = INTO(account, cgroup_id),
	[RDMA_COUNTERS_A_MATCHED] = INTO(account, is_matched),
	[RDMA_COUNTERS_A_UID] = INTO(account, uid),
	[RDMA_COUNTERS_A_STARTED] = INTO(account, started),
	[RDMA_COUNTERS_A_ENDED] = INTO(account, ended),
	[RDMA_COUNTERS_A_LAST_ACTIVE] = INTO(account, last_active),
	[RDMA_COUNTERS_A_FIRST_ERROR] = INTO(account, first_error),
	[RDMA_COUNTERS_A_LAST_QP_GONE] = INTO(account, last_qp_gone),
	[RDMA_COUNTERS_A_FIRST_LINK_DOWN] = INTO(account, first_link_down),
	[RDMA_COUNTERS_A_LAST_LINK_DOWN] = INTO(account, last_link_down),
	[RDMA_COUNTERS_A_LINK_DOWNS] = WITH(U32, take_link_downs),
	[RDMA_COUNTERS_A_REGISTERED_BYTES] = WITH(U64, take_registered),
	[RDMA_COUNTERS_A_QPS] = INTO(account, qps),
	[RDMA_COUNTERS_A_STALE] = INTO(account, is_stale),
	[RDMA_COUNTERS_A_FIELD] = WITH(NESTED, take_field),
	[RDMA_COUNTERS_A_UNCOUNTED_QPS] = WITH(NESTED, take_gaps),
	[RDMA_COUNTERS_A_FAILED] = WITH(NESTED, take_failed),
	[RDMA_COUNTERS_A_PART] = WITH(NESTED, take_part),
	[RDMA_COUNTERS_A_PEERS] = INTO(row, is_split),
	[RDMA_COUNTERS_A_LOST] = INTO(row, lost),
	[RDMA_COUNTERS_A_PID] = INTO(connection, pid),
	[RDMA_COUNTERS_A_COMM] = INTO(connection, comm),
	[RDMA_COUNTERS_A_MODULE] = INTO(row, module),
	[RDMA_COUNTERS_A_QPN] = INTO(connection, qpn),
	[RDMA_COUNTERS_A_QP_TYPE] = INTO(row, qp_type),
	[RDMA_COUNTERS_A_QP_SUBTYPE] = INTO(connection, type),
	[RDMA_COUNTERS_A_QP_STATE] = INTO(row, qp_state),
	[RDMA_COUNTERS_A_PEER] = WITH(NESTED, take_peer),
	[RDMA_COUNTERS_A_PEER_QPN] = INTO(connection, peer_qpn),
	[RDMA_COUNTERS_A_LOCAL] = WITH(NESTED, take_local),
	[RDMA_COUNTERS_A_TRAFFIC_CLASS] = INTO(connection, traffic_class),
	[RDMA_COUNTERS_A_UDP_PORT] = INTO(connection, udp_port),
	[RDMA_COUNTERS_A_WORK] = INTO(connection, pulse.work),
	[RDMA_COUNTERS_A_ACKED_PSN] = INTO(connection, pulse.acked),
	[RDMA_COUNTERS_A_RECEIVED_PSN] = INTO(connection, pulse.received),
};

/* On success the row's account is for account_free(). */
static bool row_parse(struct kernel *kernel, const struct nlmsghdr *message, struct row *row)
{
	struct account *account = &row->qp.account;

	*row = (struct row){ .qp.account.uid = NO_UID, .qp_state = UNTOLD,
			     .qp.peer_qpn = UNTOLD, .qp.traffic_class = UNTOLD,
			     .qp.udp_port = UNTOLD, .qp.pulse = { UNTOLD, UNTOLD, UNTOLD } };
	message = message_keep(message, &account->owned);
	if (!message_parse(message, row_rules, row) || !account->link.device) {
		account_free(account);
		return false;
	}
	fields_total(&account->fields, account->totals);
	if (row->is_split)
		account_add_rest(account);
	names_fill_in(&kernel->names, account);
	return true;
}

static bool on_account(const struct nlmsghdr *message, void *data)
{
	struct listing *listing = data;
	struct row row;

	if (!row_parse(listing->kernel, message, &row))
		return false;
	listing->take_account(&row.qp.account, listing->data);
	return true;
}

/* Each goes to @take as it comes: by link and then by id. @scope is as for kernel_start(). */
failure_t accounts_list(struct kernel *kernel, const struct link *scope, account_fn take,
			void *data)
{
	return kernel_dump(kernel, RDMA_COUNTERS_CMD_ACCOUNT_GET, scope, RDMA_COUNTERS_A_PEERS,
			   on_account, &(struct listing){ kernel, take, .data = data },
			   "read the accounts");
}

static void keep(struct account *account, void *accounts)
{
	append((struct accounts *)accounts)[0] = *account;
}

/* All at once, in the order of accounts_compare(). */
failure_t accounts_get(struct kernel *kernel, const struct link *scope, struct accounts *accounts)
{
	failure_t failure;

	*accounts = (struct accounts){};
	failure = accounts_list(kernel, scope, keep, accounts);
	sort(accounts, accounts_compare);
	return failure;
}

/* A path with no GID does not name its own end, which is the port's LID. */
static void add_own_lid(struct listing *listing, struct connection *qp)
{
	const struct link *link = &qp->account.link;

	if (!link_equal(link, &listing->link)) {
		scoped_text path = format_text("/sys/class/infiniband/%s/ports/%u/lid",
					       link->device, link->port);
		FILE *file = fopen(path, "re");
		char word[16];

		if (!file || fscanf(file, "%15s", word) != 1 || !strcmp(word, "0xffff") ||
		    !address_parse(word, listing->lid))
			*listing->lid = '\0';
		if (file)
			fclose(file);
		listing->link = *link;
	}
	memcpy(qp->local.address, listing->lid, ADDRESS_SIZE);
}

static bool on_connection(const struct nlmsghdr *message, void *data)
{
	/* As the rdma tool names them. */
	static const char * const types[] = { "SMI", "GSI", "RC", "UC", "UD", "RAW_IPV6",
		"RAW_ETHERTYPE", "UNKNOWN", "RAW_PACKET", "XRC_INI", "XRC_TGT" };
	static const char * const states[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };
	struct listing *listing = data;
	struct row row;

	if (!row_parse(listing->kernel, message, &row))
		return false;

	if (!row.qp.type)
		row.qp.type = row.qp_type < ARRAY_SIZE(types) ? types[row.qp_type] : "DRIVER";
	if (row.qp_state < ARRAY_SIZE(states))
		row.qp.state = states[row.qp_state];
	if (row.module)
		row.qp.comm = texts_own(&row.qp.account.owned, format_text("[%s]", row.module));
	if (!*row.qp.local.address && starts_with(row.qp.peer.address, "lid:"))
		add_own_lid(listing, &row.qp);
	listing->take_connection(&row.qp, listing->data);
	account_free(&row.qp.account);
	return true;
}

/* Each is lent to @take as it comes. With @query, the firmware is asked about each. */
failure_t connections_list(struct kernel *kernel, const struct link *scope, bool query,
			   connection_fn take, void *data)
{
	return kernel_dump(kernel, RDMA_COUNTERS_CMD_CONNECTION_GET, scope,
			   query ? RDMA_COUNTERS_A_QUERY : 0, on_connection,
			   &(struct listing){ kernel, .take_connection = take, .data = data },
			   "list the connections");
}

static bool on_event(const struct nlmsghdr *message, void *data)
{
	struct events *events = data;
	struct row row;

	if (!row_parse(events->kernel, message, &row))
		return false;
	events->lost += row.lost;
	events->ended(&row.qp.account, events->data);
	return true;
}

int events_descriptor(const struct events *events)
{
	return mnl_socket_get_fd(events->channel.socket);
}

/* The first three members of @events are filled in. @room is in bytes, for events that wait. */
failure_t events_subscribe(struct events *events, int room)
{
	struct channel *channel = &events->channel;
	failure_t failure = kernel_find(events->kernel) ?: channel_open(channel, NETLINK_GENERIC);

	if (failure)
		return failure;

	/* Only the first may go beyond net.core.rmem_max, and it needs CAP_NET_ADMIN. */
	if (setsockopt(events_descriptor(events), SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)))
		setsockopt(events_descriptor(events), SOL_SOCKET, SO_RCVBUF, &room, sizeof(room));

	put_flag(kernel_start(events->kernel, channel, RDMA_COUNTERS_CMD_SUBSCRIBE, 0, NULL),
		 RDMA_COUNTERS_A_PEERS, true);
	return channel_talk(channel, on_event, events) ?
	       format_text("cannot subscribe: %s", channel->reason) : NULL;
}

/* All that have arrived, having waited so long for the first. */
failure_t events_take(struct events *events, int milliseconds)
{
	struct pollfd readable = { events_descriptor(events), POLLIN, 0 };

	for (; poll(&readable, 1, milliseconds) > 0; milliseconds = 0) {
		int error = channel_receive(&events->channel, on_event, events);

		if (error == -ENOBUFS)
			events->has_overflowed = true;
		else if (error)
			return format_text("cannot read events: %s", events->channel.reason);
	}
	return NULL;
}
