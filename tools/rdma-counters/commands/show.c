// SPDX-License-Identifier: GPL-2.0
#include "options.h"
#include "output/health.h"
#include "output/listing.h"
#include "sources/kernel/accounts.h"
#include "sources/kernel/ports.h"

struct showing {
	struct listing listing;
	struct filter filter;
	bool has_accounts;
};

static void show_account(struct account *account, void *data)
{
	struct showing *showing = data;

	showing->has_accounts = true;
	if (filter_admits(&showing->filter, account))
		listing_add(account, &showing->listing);
	else
		account_free(account);
}

static int show(struct call *call)
{
	struct showing showing = {
		.listing = { stdout, option_is_given(call, "json"),
			     .has_all_fields = option_is_given(call, "all") },
		.filter = option_filter(call),
	};
	struct ports ports;

	or_die(ports_that_count(&call->kernel, call->operand, &ports));
	or_die(accounts_list(&call->kernel, &ports.scope, show_account, &showing));
	if (showing.listing.is_json || showing.has_accounts || ports_accounting(&ports))
		listing_end(&showing.listing);
	health_say_if_off(&ports);
	return EXIT_SUCCESS;
}

const struct command show_command = {
	"show", TAKES_LINK, "each job's totals", show, {
		OPTION_JOB, OPTION_USER, OPTION_HOST, OPTION_LINK, OPTION_NAMESPACE, OPTION_ERRORS,
		OPTION_ALL, OPTION_JSON,
	}
};
