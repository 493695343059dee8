/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KERNEL_ACCOUNTS_H
#define KERNEL_ACCOUNTS_H

#include "model/account.h"
#include "netlink.h"

#define EVENTS_ROOM (8 << 20)

/* A subscription to the accounts that end. */
struct events {
	struct kernel *kernel;
	/* Takes each one over */
	void (*ended)(struct account *account, void *data);
	void *data;
	/* For the caller to clear: an overflow, and how many events the kernel says were lost */
	bool has_overflowed;
	__u64 lost;
	struct channel channel;
};

typedef void (*connection_fn)(const struct connection *connection, void *data);

failure_t accounts_list(struct kernel *kernel, const struct link *scope, account_fn take,
			void *data);
failure_t accounts_get(struct kernel *kernel, const struct link *scope, struct accounts *accounts);
failure_t connections_list(struct kernel *kernel, const struct link *scope, bool query,
			   connection_fn take, void *data);
int events_descriptor(const struct events *events);
failure_t events_subscribe(struct events *events, int room);
failure_t events_take(struct events *events, int milliseconds);

#endif
