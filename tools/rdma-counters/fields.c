// SPDX-License-Identifier: GPL-2.0
/* The drivers' fields, and what each one means. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "netlink.h"

/* The first match wins. Each traffic line has the name on rxe, mlx4 and mlx5. */
static const struct {
	const char *pattern;
	enum kind kind;
} kinds[] = {
	{ "@(sent_bytes|tx_bytes|rdma_tx_bytes)", SENT_BYTES },
	{ "@(rcvd_bytes|rx_bytes|rdma_rx_bytes)", RECEIVED_BYTES },
	{ "@(sent_pkts|tx_frames|rdma_tx_packets)", SENT_PACKETS },
	{ "@(rcvd_pkts|rx_frames|rdma_rx_packets)", RECEIVED_PACKETS },
	{ "*_@(err|error|errors|exceeded)", ERRORS },
	{ "@(out_of_*|duplicate_request|link_downed)", ERRORS },
	/* mlx5 */
	{ "@(req_remote_invalid_request|roce_adp_retrans*|rx_icrc_encapsulated)", ERRORS },
	/* mlx4 */
	{ "@([rs]q_num_*|num_cqovf)", ERRORS },
};

enum kind field_kind(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!fnmatch(kinds[i].pattern, name, FNM_EXTMATCH))
			return kinds[i].kind;
	return EVENTS;
}

/* Thousands of accounts repeat the same few names, so each is kept and classified once. */
static const struct field *field_named(const struct nlattr *attr)
{
	static struct fields known;
	char *name = attr_string(attr);
	struct field *field;

	for_each(field, &known) {
		if (!strcmp(field->name, name)) {
			free(name);
			return field;
		}
	}
	field = append(&known);
	field->name = name;
	field->kind = field_kind(name);
	return field;
}

void fields_parse(struct fields *fields, const struct nlattr *nest)
{
	bool optional = false, enabled = false;
	const struct field *named = NULL;
	const struct nlattr *attr;
	struct field field = {};

	mnl_attr_for_each_nested(attr, nest) {
		switch (mnl_attr_get_type(attr)) {
		case RDMA_COUNTERS_A_FIELD_NAME:
			named = field_named(attr);
			break;
		case RDMA_COUNTERS_A_FIELD_VALUE:
			field.value = mnl_attr_get_u64(attr);
			break;
		case RDMA_COUNTERS_A_FIELD_OPTIONAL:
			optional = true;
			break;
		case RDMA_COUNTERS_A_FIELD_ENABLED:
			enabled = true;
			break;
		case RDMA_COUNTERS_A_FIELD_PORT_WIDE:
			field.port_wide = true;
			break;
		}
	}
	if (!named)
		die("the kernel sent a field without a name");
	field.name = named->name;
	field.kind = named->kind;
	field.off = optional && !enabled;
	*append(fields) = field;
}

void fields_free(struct fields *fields)
{
	free(fields->at);
}

bool fields_have(const struct fields *fields, enum kind kind)
{
	const struct field *field;

	for_each(field, fields)
		if (field->kind == kind)
			return true;
	return false;
}

__u64 fields_sum(const struct fields *fields, enum kind kind)
{
	const struct field *field;
	__u64 sum = 0;

	for_each(field, fields)
		if (field->kind == kind)
			sum += field->value;
	return sum;
}

__u64 fields_value(const struct fields *fields, const char *name)
{
	const struct field *field;

	for_each(field, fields)
		if (!strcmp(field->name, name))
			return field->value;
	return 0;
}
