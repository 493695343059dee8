// SPDX-License-Identifier: GPL-2.0
/* check: what each link can count, what went uncounted, and what to do about it. */
#include <stdlib.h>
#include <unistd.h>

#include "netlink.h"

static void explain_modules(bool reboot_is_due)
{
	say("the rdma-counters modules are not loaded");
	if (reboot_is_due)
		return;

	if (!access("/sys/module/ib_core", F_OK))
		fputs("The ib_core in use is the kernel's own.\n", stderr);
	fputs("Install the modules with 'make install' or the package rdma-counters-dkms. Then\n"
	      "reboot into a kernel that got them, or load your adapter's driver if none is loaded.\n",
	      stderr);
}

static void print_mode(const struct port *port)
{
	printf("  accounting:     ");
	switch (port->mode) {
	case RDMA_COUNTERS_PORT_MODE_JOBS:
		printf("on; ended jobs are kept for %u s\n", port->retention);
		break;
	case RDMA_COUNTERS_PORT_MODE_MANUAL:
		puts("off; unbind the manual counters, then run 'rdma-counters enable'");
		break;
	case RDMA_COUNTERS_PORT_MODE_AUTO:
		puts("off; 'rdma-counters enable' takes over from auto mode");
		break;
	default:
		puts("off; run 'rdma-counters enable'");
	}

	for (size_t i = 0; i < port->num_patterns; i++) {
		char *pattern = text_for_terminal(port->patterns[i]);

		printf("  %-16s%s\n", i ? "" : "jobs:", pattern);
		free(pattern);
	}
}

static void print_ability(const struct port *port, const char *title, enum kind kind)
{
	const char *ability = "not counted";
	const struct field *field;

	for_each(field, &port->fields) {
		if (field->kind != kind)
			continue;
		if (field->port_wide) {
			ability = "for the whole port only";
			continue;
		}
		ability = field->off ? "off; run 'rdma-counters enable --bytes'" : "for each job";
		break;
	}
	printf("  %-16s%s\n", title, ability);
}

static void print_misses(const struct port *port)
{
	printf("  uncounted QPs:  %llu\n", port->misses);
	if (port->misses_no_set)
		printf("    %llu found no free set: group the jobs with --job, or raise %s\n",
		       port->misses_no_set, "the driver's counter_sets");
	if (port->misses_immovable)
		printf("    %llu could not be moved or counted for by the hardware\n",
		       port->misses_immovable);
	if (port->misses_other)
		printf("    %llu met another error: trace rdma_counter_auto_bind_failed\n",
		       port->misses_other);
}

int cmd_check(const struct options *options)
{
	const char *stale = module_awaiting_reboot();
	int status = EXIT_FAILURE;
	const struct port *port;
	struct ports ports;

	if (stale)
		printf("A reboot is due: the %s that is loaded is not the one installed.\n", stale);
	fflush(stdout);

	if (!family_look_up()) {
		explain_modules(stale);
		return EXIT_FAILURE;
	}

	ports = ports_get(options->link);
	for_each(port, &ports) {
		if (port_obstacle(port)) {
			printf("%s cannot count for jobs: %s\n", port->link.name,
			       port_obstacle(port));
			continue;
		}
		status = EXIT_SUCCESS;
		printf("%s can count for jobs%s\n", port->link.name,
		       port->stock_driver ? ", through its stock driver" : "");
		print_mode(port);
		print_ability(port, "bytes sent:", SENT_BYTES);
		print_ability(port, "bytes received:", RECEIVED_BYTES);
		print_ability(port, "errors:", ERRORS);
		printf("  sets in use:    %u\n", port->sets);
		print_misses(port);
	}
	return status;
}
