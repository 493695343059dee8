// SPDX-License-Identifier: GPL-2.0
/* Accounts as a table for people. The path comes last, so no name can pose as a column. */
#include <stdlib.h>

#include "tool.h"

struct widths {
	int link;
	int id;
	int state;
	int errors;
};

static void widen(int *width, int needed)
{
	if (*width < needed)
		*width = needed;
}

static int digits(__u64 number)
{
	return snprintf(NULL, 0, "%llu", number);
}

/* A dash is a field that is not counted, which is not the same as 0. */
static const char *bytes(char buffer[UNITS_SIZE], const struct fields *fields, enum kind kind)
{
	return fields_have(fields, kind) ? text_bytes(buffer, fields_sum(fields, kind)) : "-";
}

static void print_number(FILE *out, int width, bool known, __u64 number)
{
	if (known)
		fprintf(out, "  %*llu", width, number);
	else
		fprintf(out, "  %*s", width, "-");
}

static void print_row(FILE *out, const struct account *account, const struct widths *widths,
		      bool all)
{
	const struct fields *fields = &account->fields;
	char sent[UNITS_SIZE], received[UNITS_SIZE];
	char *job = text_for_terminal(account->cgroup ?: "-");
	const struct field *field;

	fprintf(out, "%s%*s", account->link.name,
		widths->link - text_width(account->link.name), "");
	print_number(out, widths->id, account->id, account->id);
	fprintf(out, "  %-*s", widths->state, state_name(account->state));
	print_number(out, 5, account->cgroup, account->qps);
	fprintf(out, "  %10s  %10s", bytes(sent, fields, SENT_BYTES),
		bytes(received, fields, RECEIVED_BYTES));
	print_number(out, widths->errors, fields_have(fields, ERRORS), fields_sum(fields, ERRORS));
	fprintf(out, "  %s\n", job);
	free(job);

	for_each(field, fields)
		if (all || (field->kind == ERRORS && field->value))
			fprintf(out, "%*s%s %llu\n", widths->link + widths->id + 4, "",
				field->name, field->value);
}

void table_print(FILE *out, const struct accounts *accounts, bool all)
{
	struct widths widths = { text_width("LINK"), text_width("ID"), text_width("STATE"),
				 text_width("ERRORS") };
	const struct account *account;

	for_each(account, accounts) {
		widen(&widths.link, text_width(account->link.name));
		widen(&widths.id, digits(account->id));
		widen(&widths.state, text_width(state_name(account->state)));
		widen(&widths.errors, digits(fields_sum(&account->fields, ERRORS)));
	}
	fprintf(out, "%-*s  %*s  %-*s  %5s  %10s  %10s  %*s  JOB\n", widths.link, "LINK",
		widths.id, "ID", widths.state, "STATE", "QPS", "SENT", "RECEIVED",
		widths.errors, "ERRORS");
	for_each(account, accounts)
		print_row(out, account, &widths, all);
}
