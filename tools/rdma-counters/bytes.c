// SPDX-License-Identifier: GPL-2.0
/* enable --bytes: switch optional byte and packet fields on, as "rdma statistic set" does. */
#include <stdlib.h>
#include <rdma/rdma_netlink.h>

#include "netlink.h"

#define RECEIVED (BIT(RECEIVED_BYTES) | BIT(RECEIVED_PACKETS))
#define SENT (BIT(SENT_BYTES) | BIT(SENT_PACKETS))

struct optional {
	__u32 index;
	enum kind kind;
	bool on;
};

struct optionals {
	struct optional *at;
	size_t count;
};

static struct nlmsghdr *nldev_start(struct channel *channel, int command, const struct link *link)
{
	struct nlmsghdr *request;

	request = channel_start(channel, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), 0);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, link->index);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX, link->port);
	return request;
}

static void parse_entry(struct optionals *optionals, const struct nlattr *entry)
{
	struct optional field = { .kind = EVENTS };
	const struct nlattr *attr;
	bool is_optional = false;

	mnl_attr_for_each_nested(attr, entry) {
		switch (mnl_attr_get_type(attr)) {
		case RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME:
			field.kind = field_kind(mnl_attr_get_str(attr));
			break;
		case RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX:
			field.index = mnl_attr_get_u32(attr);
			break;
		case RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC:
			is_optional = true;
			field.on = mnl_attr_get_u8(attr);
			break;
		}
	}
	if (is_optional)
		*append(optionals) = field;
}

static void on_status(const struct nlmsghdr *message, void *data)
{
	const struct nlattr *table, *entry;

	mnl_attr_for_each(table, message, 0)
		if (mnl_attr_get_type(table) == RDMA_NLDEV_ATTR_STAT_HWCOUNTERS)
			mnl_attr_for_each_nested(entry, table)
				parse_entry(data, entry);
}

/* The request lists every field that is to be on, so it repeats those that are. */
static int switch_on(struct channel *channel, const struct link *link,
		     const struct optionals *optionals, unsigned int kinds)
{
	struct nlmsghdr *request = nldev_start(channel, RDMA_NLDEV_CMD_STAT_SET, link);
	struct nlattr *table = mnl_attr_nest_start(request, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	const struct optional *field;
	bool changes = false;

	for_each(field, optionals) {
		if (!field->on && !(kinds & BIT(field->kind)))
			continue;
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, field->index);
		changes |= !field->on;
	}
	mnl_attr_nest_end(request, table);
	return changes ? channel_talk(channel, NULL, NULL) : 0;
}

bool bytes_switch_on(const struct link *link)
{
	struct channel *channel = channel_open(NETLINK_RDMA);
	struct optionals optionals = {};
	int error;

	nldev_start(channel, RDMA_NLDEV_CMD_STAT_GET_STATUS, link);
	error = channel_talk(channel, on_status, &optionals);
	if (!error && switch_on(channel, link, &optionals, RECEIVED | SENT)) {
		/* A device that can encrypt refuses only the fields for sending. */
		char *why = format_text("%s", channel->reason);

		error = switch_on(channel, link, &optionals, RECEIVED);
		if (!error)
			say("%s: counting received bytes only: %s", link->name, why);
		free(why);
	}
	if (error)
		say("%s: cannot count bytes: %s", link->name, channel->reason);
	free(optionals.at);
	channel_close(channel);
	return !error;
}
