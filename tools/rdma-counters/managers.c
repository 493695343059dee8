// SPDX-License-Identifier: GPL-2.0
/* Where Slurm, Kubernetes and Docker keep their jobs, and what they call them. */
#include <assert.h>
#include <regex.h>
#include <string.h>

#include "tool.h"

/* The shallowest match is the job, so a last star never reaches a job's tasks. */
static const char * const patterns[] = {
	"/system.slice/*slurmstepd.scope/*",
	"/kubepods.slice/kubepods-pod*.slice",
	"/kubepods.slice/kubepods-*.slice/kubepods-*-pod*.slice",
	"/kubepods/pod*",
	"/kubepods/*/pod*",
	"/system.slice/docker-*.scope",
	"/docker/*",
};

#define SLURM "^/system\\.slice/[^/]*slurmstepd\\.scope/"
#define QOS "(burstable|besteffort)"
#define UID "([0-9a-f_-]+)"
/* Under patterns of the operator's own, an account may lie below its job. */
#define END "(/|$)"

/*
 * These are anchored at the root: a user may name any cgroup inside a delegated
 * tree, and must not get another's label that way.
 */
static const struct {
	const char *label;
	const char *expression;
	size_t group;
} ids[] = {
	{ "slurm_job_id", SLURM "job_([0-9]+)" END, 1 },
	/* An opaque id. The daemon's own cgroup is beside the jobs. */
	{ NULL, SLURM "system" END, 0 },
	{ "slurm_job_id", SLURM "([0-9A-Za-z]+)" END, 1 },
	{ "pod_uid", "^/kubepods\\.slice/(kubepods-" QOS "\\.slice/)?kubepods-(" QOS "-)?pod"
		     UID "\\.slice" END, 5 },
	{ "pod_uid", "^/kubepods/(" QOS "/)?pod" UID END, 3 },
	{ "container_id", "^/system\\.slice/docker-([0-9a-f]+)\\.scope" END, 1 },
	{ "container_id", "^/docker/([0-9a-f]+)" END, 1 },
};

void managers_patterns(struct options *options)
{
	static_assert(sizeof(patterns) <= sizeof(options->patterns), "too many patterns");

	memcpy(options->patterns, patterns, sizeof(patterns));
	options->num_patterns = ARRAY_SIZE(patterns);
}

static const regex_t *compiled(size_t i)
{
	static regex_t expressions[ARRAY_SIZE(ids)];
	static bool done[ARRAY_SIZE(ids)];

	if (!done[i] && regcomp(&expressions[i], ids[i].expression, REG_EXTENDED))
		die("cannot compile %s", ids[i].expression);
	done[i] = true;
	return &expressions[i];
}

/* The manager's id for the job at @cgroup, and the label for it; or NULL. */
char *managers_job_id(const char *cgroup, const char **label)
{
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		regmatch_t groups[8], *group = &groups[ids[i].group];
		char *id;

		if (regexec(compiled(i), cgroup, ARRAY_SIZE(groups), groups, 0))
			continue;
		*label = ids[i].label;
		if (!*label)
			break;

		id = must(strndup(cgroup + group->rm_so, group->rm_eo - group->rm_so));
		/* In a slice's name, a UID's dashes have become underscores. */
		for (char *dash = strchr(id, '_'); dash; dash = strchr(dash, '_'))
			*dash = '-';
		return id;
	}
	return NULL;
}
