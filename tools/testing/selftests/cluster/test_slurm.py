# SPDX-License-Identifier: GPL-2.0
"""Debian's Slurm, with two nodes that each have a link and a history; and its logrotate."""

import json
import os
import re
import shutil
import time
from datetime import datetime, timedelta
from pathlib import Path

from cluster import SEND_TO_SELF, daemon, install, totals_of
from harness import GuestTest, Link, add_rxe_link, attempt, run, wait_for
from tool_harness import FILES, ToolCalls, as_login_node, recorded_span, scratch

HISTORIES = Path("/var/log/rdma-counters")
CONFIG = Path("/etc/slurm")
SETTINGS = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/linear
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0,requeue_delay=1
AuthInfo=cred_expire=5
MessageTimeout=60
ReturnToService=2
StateSaveLocation=/var/lib/slurmctld
SlurmdSpoolDir=/var/lib/slurmd-%n
SlurmdPidFile=/run/slurmd-%n.pid
AccountingStorageType=accounting_storage/slurmdbd
AccountingStoreFlags=job_comment
NodeName=n0 NodeHostname=localhost Port=7000
NodeName=n1 NodeHostname=localhost Port=7001
PartitionName=all Nodes=ALL Default=YES
"""
DATABASE = "--no-defaults --user=root --datadir=/run/database --innodb-log-file-size=4M"
PATIENCE = 180
RECORDERS = {}


def succeeds(command):
    return lambda: not attempt(command).returncode


def comment(job):
    return run(f"sacct -XnP --whole-hetjob=no -j {job} -o AdminComment").removesuffix("\n")


def summary(count):
    words = " ".join(f"{key}={value}" for key, value in totals_of(count).items())
    return f"rdma[nodes=1 {words} complete=yes]"


def database_lists_all_completed():
    """A quick job's row gets its time of eligibility last, and a listing by time needs that."""
    listed = run("sacct -XnP --starttime=now-1day -o JobIDRaw,State").splitlines()
    completed = run("squeue --noheader --states=completed --format=%A").split()
    return all(f"{job}|COMPLETED" in listed for job in completed)


def start_database():
    run(f"mariadb-install-db {DATABASE} --skip-test-db")
    Path("/run/mysqld").mkdir()
    daemon(f"mariadbd {DATABASE} --skip-networking")
    wait_for(Path("/run/mysqld/mysqld.sock").exists, PATIENCE)
    (CONFIG / "slurmdbd.conf").touch(0o600)
    (CONFIG / "slurmdbd.conf").write_text(
        "AuthType=auth/none\nDbdHost=localhost\nSlurmUser=root\nStorageUser=root\n"
        "StorageType=accounting_storage/mysql\n")
    daemon("slurmdbd -D")
    wait_for(succeeds("sacctmgr -i add cluster test"), PATIENCE)


def start_recorder(node):
    RECORDERS[node] = daemon(f"unshare --uts sh -c 'hostname n{node}; "
                             f"exec rdma-counters monitor rxe{node} --output {HISTORIES}/%H.jsonl'")


def is_recorded(node):
    """Whether a job that starts now would be, in the whole seconds that Slurm keeps."""
    span = recorded_span(HISTORIES, f"n{node}")
    return not span["not_counting"] and span["recorded_since"] < span["recorded_until"]


def setUpModule():
    install("slurm")
    # So the index must find a job by each id that Slurm has for it.
    os.environ.update(RDMA_COUNTERS_INDEX="always", XDG_CACHE_HOME="/var/cache")
    add_rxe_link()
    for command in ("ip link add dummy1 up type dummy", "ip address add 192.0.3.1/24 dev dummy1",
                    "rdma link add rxe1 type rxe netdev dummy1",
                    # So each account is gone as it ends, and only a history has it.
                    "rdma-counters enable --retention 0"):
        run(command)

    Path("/sys/fs/cgroup/system.slice").mkdir()
    for cgroup in ("", "system.slice"):
        Path("/sys/fs/cgroup", cgroup, "cgroup.subtree_control").write_text("+cpuset +cpu +memory")
    for folder in (CONFIG, HISTORIES, Path("/var/lib/slurmctld")):
        folder.mkdir(exist_ok=True)
    (CONFIG / "cgroup.conf").write_text("CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\n")
    (CONFIG / "slurm.conf").write_text(SETTINGS)

    for node in (0, 1):
        start_recorder(node)
    start_database()


class Slurm(ToolCalls, GuestTest):
    link, settings = Link("rxe0"), ""

    @classmethod
    def setUpClass(cls):
        (CONFIG / "slurm.conf").write_text(SETTINGS + cls.settings)
        for command in ("slurmctld -D", "slurmd -D -N n0", "slurmd -D -N n1"):
            process = daemon(command, cls.addClassCleanup)
            # One that is killed may not have saved that its last job has ended.
            cls.addClassCleanup(process.wait, PATIENCE)
            cls.addClassCleanup(process.terminate)
        wait_for(succeeds("timeout 60 srun -N2 true"), PATIENCE)

    def setUp(self):
        super().setUp()
        wait_for(lambda: all(map(is_recorded, RECORDERS)))

    def submit(self, script, options=""):
        """In the script, "send COUNT" sends on the node's own link."""
        file = Path("/tmp/script")
        file.write_text("#!/bin/bash -e\n"
                        f"send=(bash -c '{SEND_TO_SELF} rxe${{SLURMD_NODENAME#n}} $0')\n" +
                        script.replace("send ", '"${send[@]}" '))
        return run(f"sbatch --parsable --chdir=/tmp {options} {file}").strip()

    def await_end(self):
        wait_for(lambda: time.sleep(1) or not run("squeue --noheader"), PATIENCE)
        self.rows()
        self.assertEqual(run("sinfo --noheader --format=%T").split(), ["idle"])
        wait_for(lambda: not run("sacct -XnP --state=running,pending"), PATIENCE)
        wait_for(database_lists_all_completed, PATIENCE)

    def job(self, job, folder=HISTORIES):
        result = self.tool(f"job {job} --file {folder} --json", 0, as_login_node())
        return json.loads(result.stdout)

    def doubts(self, job, folder=HISTORIES):
        return {(doubt["host"], doubt["reason"]) for doubt in self.job(job, folder)["doubts"]}

    def copy_with(self, *changes):
        """The histories, and for each of the changes a changed copy of n0's last line."""
        folder = shutil.copytree(HISTORIES, scratch(self) / "copy")
        row = json.loads((folder / "n0.jsonl").read_text().splitlines()[-1])
        (folder / "more.jsonl").write_text("".join(
            json.dumps(row | dict(id=1000 + number, run=None) | change(row)) + "\n"
            for number, change in enumerate(changes)))
        return folder

    def assert_sent(self, job, **counts):
        self.assert_settles(
            lambda: {node["host"]: node["totals"] for node in self.job(job)["nodes"]},
            {node: totals_of(count) for node, count in counts.items()})
        self.assert_settles(lambda: self.doubts(job), set())
        answer = self.job(job)
        self.assertEqual([answer[key] for key in ("name", "totals", "doubts", "failed")],
                         [job, totals_of(sum(counts.values())), [], []])
        on_node = json.loads(self.tool(f"job {job} --file {HISTORIES} --json").stdout)
        self.assertEqual(on_node, answer)
        return answer

    def run_three_steps(self):
        """Return the number of accounts on the node that has no batch script."""
        job = self.submit("for count in 10 20 30; do srun send $count; done", "-N2")
        self.await_end()
        return self.assert_sent(job, n0=60, n1=60)["nodes"][1]["accounts"]


class Contained(Slurm):
    settings = "PrologFlags=contain\n"

    def test_contained_steps_share_an_account(self):
        self.assertEqual(self.run_three_steps(), 1)


class Plain(Slurm):
    def test_steps_are_added_up_over_accounts_and_nodes(self):
        self.assertEqual(self.run_three_steps(), 3)

    def test_each_task_of_an_array_is_a_job(self):
        array = self.submit("send $SLURM_ARRAY_TASK_ID", "--array=5,7 --nodelist=n0")
        self.await_end()
        self.assert_sent(f"{array}_5", n0=5)
        self.assert_sent(f"{array}_7", n0=7)
        self.assert_sent(run(f"sacct -XnP -j {array}_5 -o JobIDRaw").strip(), n0=5)
        self.assert_sent(array, n0=12)

    def test_array_runs_while_any_task_waits(self):
        array = self.submit("send 1", "--array=1-3 --hold --nodelist=n0")
        run(f"scontrol release {array}_1")
        wait_for(lambda: self.job(f"{array}_1")["state"] == "ended", PATIENCE)
        self.assertEqual([self.job(array)[key] for key in ("name", "state", "totals")],
                         [array, "running", totals_of(1)])
        run(f"scancel {array}")
        self.await_end()

    def test_step_stands_for_its_job_and_a_mistyped_id_for_none(self):
        job = self.submit("srun send 2", "--nodelist=n0")
        self.await_end()
        self.assertEqual(self.job(f"{job}.0"), self.assert_sent(job, n0=2))
        self.assertEqual([self.job(f"{job}999")[key] for key in ("state", "complete")],
                         [None, False])
        self.assertRegex(self.tool(f"job {job}999 --file {HISTORIES}").stdout,
                         rf"^No record of job {job}999.\nsearched: .*n0, n1.*, from 20")

    def test_node_with_no_history_or_no_recorder_is_a_doubt(self):
        whole = self.submit("srun send 1", "-N2")
        self.await_end()
        self.assert_sent(whole, n0=1, n1=1)
        self.assertEqual(self.doubts(whole, HISTORIES / "n0.jsonl"),
                         {("n1", "there is no history of the node")})

        # So long after a job's end, a loss can no longer be that job's.
        time.sleep(5)
        RECORDERS[1].kill()
        short, quiet = self.submit("srun send 1", "-N2"), self.submit("srun true", "-N2")
        self.await_end()
        for job in (short, quiet):
            self.assert_settles(lambda: self.doubts(job),
                                {("n1", "the node was not being recorded")})
        start_recorder(1)
        self.assert_settles(lambda: self.doubts(short), {
            ("n1", "accounts expired unlogged, and may have been this job's")})
        self.assertEqual(self.doubts(whole), set())

        folder = self.copy_with()
        for file in folder.glob("*-now.json"):
            file.write_text(file.read_text().replace('"runs_slurm":true', '"runs_slurm":false'))
        self.assertIn(("n0", "Slurm gave its jobs no cgroups there"), self.doubts(quiet, folder))

    def test_link_that_does_not_count_is_a_doubt(self):
        run("rdma-counters disable rxe1")
        self.addCleanup(run, "rdma-counters enable rxe1 --keep")
        job = self.submit("send 1", "--nodelist=n1")
        self.await_end()
        self.assert_settles(lambda: self.doubts(job),
                            {("n1", "rxe1/1 was up and not counting for jobs")})

    def test_only_accounts_that_fit_slurms_record_are_credited(self):
        def long_ago(row):
            time = f"{datetime.fromisoformat(row['ended']) - timedelta(200):%FT%TZ}"
            return dict(started=time, ended=time, user="ann")

        job, quiet = self.submit("send 3", "--nodelist=n0"), self.submit("true", "--nodelist=n0")
        self.await_end()
        self.assert_sent(job, n0=3)
        folder = self.copy_with(
            long_ago, lambda _: dict(host="elsewhere", boot_id="other"),
            *(lambda _, id=id: dict(cgroup=f"/kubepods/pod0a/slurmstepd.scope/job_{id}", name=id)
              for id in (job, quiet)))
        self.assertEqual([self.job(job, folder)[key] for key in ("totals", "user", "complete")],
                         [totals_of(3), "root", True])
        self.assertEqual(self.job(f"{job} --until 100d", folder)["user"], "ann")
        self.assertIn("had this name too", self.tool(f"job {job} --file {folder}").stdout)
        self.assertEqual(self.job(quiet, folder)["accounts"], 0)

        # One that was read would be named, as it is damaged.
        (folder / "n0.jsonl.9.gz").touch()
        os.utime(folder / "n0.jsonl.9.gz", (1e9, 1e9))
        self.assertNotIn(".gz", self.tool(f"sacct --file {folder}").stderr)
        self.assertEqual([comment(job), comment(quiet)], [summary(3), ""])

    def test_requeued_job_has_both_runs_and_a_cancelled_one_its_last(self):
        job = self.submit("send 4; touch /tmp/run${SLURM_RESTART_COUNT:-0}; sleep 600",
                          "--requeue --nodelist=n0")
        wait_for(Path("/tmp/run0").exists, PATIENCE)
        self.assert_settles(lambda: [self.job(job)[key] for key in ("state", "ended", "accounts")],
                            ["running", None, 1])
        self.assertEqual(json.loads(self.tool(f"job {job} --file {HISTORIES} --json").stdout)
                         ["totals"], totals_of(4))
        run(f"scontrol requeue {job}")
        wait_for(lambda: attempt(f"scontrol update job={job} StartTime=now") and
                 Path("/tmp/run1").exists(), PATIENCE)
        run(f"scancel {job}")
        self.await_end()
        self.assertIsNotNone(self.assert_sent(job, n0=8)["ended"])

    def test_job_without_rdma_is_said_to_have_none(self):
        job = self.submit("srun true", "-N2")
        self.await_end()
        self.assert_settles(lambda: self.tool(f"job {job} --file {HISTORIES}").stdout,
                            f"Job {job} used no RDMA.\n")

    def test_run_under_srun_reports_all_of_its_job_on_that_node(self):
        self.submit("send 3; srun rdma-counters run rxe0 --json /tmp/report -- "
                    "sh -c 'touch /tmp/begun; until [ -e /tmp/sent ]; do sleep 1; done' &\n"
                    "until [ -e /tmp/begun ]; do sleep 1; done; send 5; touch /tmp/sent; wait",
                    "--nodelist=n0")
        self.await_end()
        self.assertEqual([row["totals"] for row in json.loads(Path("/tmp/report").read_text())],
                         [totals_of(5)])

    def test_summary_goes_into_the_admin_comment_beside_other_text(self):
        plain, noted, quoted, cased = (self.submit(f"send {count}", "--hold")
                                       for count in (1, 2, 3, 4))
        notes = {noted: "bad $dimm | rdma[nodes=2] see=42, x", quoted: '{"a":1}', cased: "js1:ab"}
        for job, note in notes.items():
            run(f"scontrol update job={job} 'AdminComment={note}'")
        run(f"scontrol release {plain},{noted},{quoted},{cased}")
        quiet = self.submit("true")
        self.await_end()

        result = self.tool(f"sacct --file {HISTORIES}")
        has_extra = "Extra" in run("sacct --helpformat").split()
        self.assertEqual(re.findall(r"job (\d+) is left alone", result.stderr),
                         [] if has_extra else [quoted, cased])
        self.assertEqual([comment(job) for job in (plain, noted, quoted, cased, quiet)],
                         [summary(1), f"bad $dimm | {summary(2)} see=42, x", notes[quoted],
                          notes[cased], ""])
        if has_extra:
            self.assertEqual(run(f"sacct -XnP -j {quoted},{cased} -o Extra").splitlines(),
                             [summary(3), summary(4)])
        self.assertEqual(self.tool(f"sacct --file {HISTORIES}").stdout, "")

    def test_tasks_and_parts_keep_their_own_comments(self):
        array = self.submit("[ $SLURM_ARRAY_TASK_ID = 1 ] || send $SLURM_ARRAY_TASK_ID",
                            "--array=1-3")
        mixed = self.submit("srun --het-group=0 send 4; srun --het-group=1 send 5", "-N1 : -N1")
        self.await_end()
        jobs = [f"{array}_1", f"{array}_2", f"{array}_3", f"{mixed}+0", f"{mixed}+1"]
        for number, job in enumerate(jobs, 1):
            run(f"sacctmgr -i modify job where jobid={job} set AdminComment=note{number}")

        self.tool(f"sacct --file {HISTORIES}")
        self.assertEqual(list(map(comment, jobs)),
                         ["note1"] + [f"note{count} {summary(count)}" for count in range(2, 6)])


class Rotation(ToolCalls, GuestTest):
    link = Link("rxe0")

    def test_shipped_unit_and_logrotate_keep_each_job_once(self):
        unit = (FILES / "systemd/rdma-counters-history.service").read_text()
        settings = dict(line.split("=", 1) for line in unit.splitlines() if "=" in line)
        Path("/tmp/rotation").write_text((FILES / "systemd/logrotate.conf").read_text())
        before = Path("/var/log/daemons").read_text().count("waiting for jobs")
        daemon(f"env {settings['Environment']} sh -c 'exec {settings['ExecStart']}'",
               self.addCleanup)
        log = wait_for(lambda: (file := HISTORIES / "jobs.jsonl").exists() and file)
        wait_for(lambda: Path("/var/log/daemons").read_text().count("waiting for jobs") > before)

        for number in range(3):
            agent = self.member(f"/week/{number}")
            agent.qp()
            agent.exit()
            wait_for(lambda: f"/week/{number}" in log.read_text())
            run("logrotate --force --state /tmp/state /tmp/rotation")
        self.assertEqual(sorted(file.name for file in HISTORIES.glob("jobs.*")),
                         ["jobs.jsonl", "jobs.jsonl.1", "jobs.jsonl.2.gz", "jobs.jsonl.3.gz"])
        self.assertEqual([row["cgroup"] for row in json.loads(self.tool("history --json").stdout)],
                         [f"/week/{number}" for number in range(3)])
