# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)

name: rdma_counters
protocol: genetlink
uapi-header: rdma/rdma_counters.h

doc: |
  Accounts of RDMA traffic for jobs, which are cgroups. A reader sees the devices
  of its network namespace, and the accounts inside its cgroup namespace or of the
  job that this lies in. On a private port, a reader without CAP_NET_ADMIN sees only
  its own of those. A message can be up to 16 KiB long, or 32 KiB for a reader that
  asks for peers.

definitions:
  -
    type: const
    name: max-patterns
    value: 16
  -
    type: const
    name: max-layouts
    value: 96
  -
    type: const
    name: max-layout-bytes
    value: 8192
  -
    type: const
    name: max-pattern-len
    value: 255
  -
    type: const
    name: max-ended-accounts
    value: 4096
  -
    type: const
    name: max-subscribers
    value: 64
  -
    type: const
    name: max-unprivileged-subscribers
    value: 48
  -
    type: const
    name: max-failed-peers
    value: 16
  -
    type: const
    name: max-parts
    value: 64
  -
    type: const
    name: max-expiries
    value: 16
  -
    type: const
    name: default-retention
    value: 900
  -
    type: enum
    name: port-mode
    entries: [ none, auto, manual, jobs ]
  -
    type: enum
    name: state
    entries: [ live, ended, unattributed, expired ]
  -
    type: enum
    name: kind
    value-start: 1
    entries: [ sent-bytes, received-bytes, sent-packets, received-packets, error,
               congestion, other ]
  -
    type: enum
    name: work
    entries: [ none, outstanding, unanswered, refused ]

attribute-sets:
  -
    name: rdma_counters
    name-prefix: rdma-counters-a-
    attributes:
      -
        name: pad
        type: pad
      -
        name: dev-index
        doc: The device's index, as in nldev.
        type: u32
      -
        name: dev-name
        type: string
      -
        name: port
        type: u32
      -
        name: bindable
        doc: The port has per-QP counters, and so can count for jobs.
        type: flag
      -
        name: stock-driver
        doc: The port's statistics come through the adapter for stock drivers.
        type: flag
      -
        name: mode
        type: u32
        enum: port-mode
      -
        name: pattern
        doc: |
          A glob for the path of a job's cgroup. It starts with a slash, and its
          stars match slashes too. Only a reader in the root cgroup namespace gets
          these back.
        type: string
        multi-attr: true
      -
        name: retention
        doc: Seconds for which an ended account stays readable.
        type: u32
      -
        name: sets
        doc: Hardware sets that the port's counters and totals by peer have.
        type: u32
      -
        name: misses
        doc: QPs that were to be bound, and count elsewhere.
        type: u64
      -
        name: misses-no-set
        doc: Of those, how many found the pool or the budget used up.
        type: u64
      -
        name: misses-immovable
        doc: Of those, how many the hardware could not move or count for.
        type: u64
      -
        name: field
        type: nest
        nested-attributes: field
        multi-attr: true
      -
        name: reader-job
        doc: With accounting on, the cgroup id of the job that the reader is in.
        type: u64
      -
        name: reader-job-matched
        doc: A pattern chose that job, so it also takes in new child cgroups.
        type: flag
      -
        name: moved
        doc: Running QPs that an enable adopted, or that a disable unbound.
        type: u32
      -
        name: not-moved
        doc: Running QPs for which that failed.
        type: u32
      -
        name: id
        doc: The account's number, never used twice; 0 for the two other rows.
        type: u64
      -
        name: state
        type: u32
        enum: state
      -
        name: cgroup
        doc: |
          The job's path, relative to the reader's cgroup namespace. It can hold
          any byte but a newline.
        type: string
      -
        name: cgroup-id
        doc: The job's cgroup id, which is the inode number of its folder.
        type: u64
      -
        name: qps
        doc: QPs that are bound now.
        type: u32
      -
        name: lost
        doc: Events that this subscriber has missed since its last one.
        type: u64
      -
        name: uncounted-qps
        doc: QPs whose events may be missing from the row. Empty if it is complete.
        type: nest
        nested-attributes: reason
      -
        name: stale
        doc: The last query of the row's set failed, or one hangs. The next good one catches up.
        type: flag
      -
        name: private
        doc: A reader without CAP_NET_ADMIN sees only its own jobs.
        type: flag
      -
        name: user-share
        doc: |
          The percentage of the budget that one user's jobs may hold. 100 also lifts
          the limit on all users together. Absent for the default, an eighth.
        type: u32
        checks:
          max: 100
      -
        name: keep
        doc: Settings that the request lacks stay as they were, if the port has had any.
        type: flag
      -
        name: query-failures
        doc: Queries of a set that have failed, wholly or in part.
        type: u64
      -
        name: misses-user-share
        doc: Of the misses, how many found the share of their user, or of all, used up.
        type: u64
      -
        name: misses-budget
        doc: Of misses-no-set, how many found the budget used up, and not the pool.
        type: u64
      -
        name: budget
        doc: Sets that the device's counters may take. Absent if there is no limit.
        type: u32
      -
        name: manual-counters
        doc: How many the port has. They keep accounting from being switched on.
        type: u32
      -
        name: expired-accounts
        doc: How many accounts have expired on the port.
        type: u64
      -
        name: reader-job-hidden
        doc: The reader's job has an account, which is another user's and private.
        type: flag
      -
        name: limited-user
        doc: A user who is at a limit, or all users together. There are at most 32.
        type: nest
        nested-attributes: user
        multi-attr: true
      -
        name: disables
        doc: How often accounting has been switched off. Absent if it has never been on.
        type: u32
      -
        name: misses-own-set
        doc: Of the misses, how many name a set that their program has allocated.
        type: u64
      -
        name: peers
        doc: |
          In a port's settings, totals are split by peer. In a request for rows, send the
          parts. In a row, it is split, into parts and the rest.
        type: flag
      -
        name: cannot-split
        doc: The driver cannot split totals, so that all is the rest.
        type: flag
      -
        name: failed
        doc: |
          The job's QPs that have gone to the error state by themselves, against one
          peer. An entry with no address is for the others.
        type: nest
        nested-attributes: peer
        multi-attr: true
      -
        name: part
        doc: What of the row's values has one peer, and for the kernel one module.
        type: nest
        nested-attributes: peer
        multi-attr: true
      -
        name: query
        doc: Ask the firmware about each QP.
        type: flag
      -
        name: qpn
        type: u32
      -
        name: qp-type
        doc: As in nldev.
        type: u32
      -
        name: qp-subtype
        doc: The driver's name for a type of its own.
        type: string
      -
        name: qp-state
        doc: As in nldev. Absent if it is not known.
        type: u32
      -
        name: pid
        doc: Of the QP's process, if the reader's pid namespace has it.
        type: u32
      -
        name: comm
        type: string
      -
        name: module
        doc: For a kernel's QP, in place of the process.
        type: string
      -
        name: peer
        doc: A connected QP's.
        type: nest
        nested-attributes: peer
      -
        name: peer-qpn
        type: u32
      -
        name: layout
        doc: |
          A pattern whose stars match no slash, unless it has two in a row. Each
          layout chooses its shallowest match, and so do the patterns together.
          The deepest of those is the job. If a layout has chosen a shallower
          cgroup too, the job draws on the shares of the shallowest such cgroup.
        type: string
        multi-attr: true
      -
        name: started
        doc: When the account was made, in seconds since 1970.
        type: u64
      -
        name: ended
        doc: When its job was found to have ended, unless it is live.
        type: u64
      -
        name: uid
        doc: The job's owner, in the reader's user namespace.
        type: u32
      -
        name: matched
        doc: |
          A pattern or a layout has chosen the job, and only root can have made its
          cgroup, or that of the pod or container around it.
        type: flag
      -
        name: host
        doc: |
          The devices of all network namespaces are meant. This is passed over
          unless the reader is in the first one, and has CAP_NET_ADMIN.
        type: flag
      -
        name: on-for
        doc: |
          Seconds since accounting was last switched on. This and the next two
          are only for a reader that sees all of the port's accounts.
        type: u32
      -
        name: changes
        doc: How often an account has gone live, has ended, or has had its first failure.
        type: u64
      -
        name: expiry
        doc: |
          Whose accounts have expired. Each of those is covered by an entry: its
          owner's, or the one with no uid.
        type: nest
        nested-attributes: user
        multi-attr: true
      -
        name: accounts-only
        doc: The port has no per-QP counters. Jobs get accounts there, with no fields.
        type: flag
      -
        name: failures-by-event
        doc: The driver cannot be asked whether a QP has failed. Only its events tell.
        type: flag
      -
        name: registered-bytes
        doc: In a live row, the length of the job's memory regions on the device.
        type: u64
      -
        name: last-active
        doc: |
          The last reading at which a field of packets or bytes had risen, in seconds
          since 1970. This and the next three are absent if it has not happened.
        type: u64
      -
        name: first-error
        doc: The first reading that showed an error other than a cancelled request.
        type: u64
      -
        name: last-qp-gone
        doc: When the job was left with no QP on the port, unless it has one now.
        type: u64
      -
        name: first-link-down
        doc: When the link first went down while the account was live.
        type: u64
      -
        name: last-link-down
        doc: When it last did.
        type: u64
      -
        name: link-downs
        doc: How often it did. A link that is down as the account goes live counts too.
        type: u32
      -
        name: link-is-down
        doc: The link has gone down, and has not come back.
        type: flag
      -
        name: local
        doc: A connected QP's own address. Absent for a path that has no GID.
        type: nest
        nested-attributes: peer
      -
        name: traffic-class
        doc: Of a connected QP's path, if that has a GID.
        type: u32
      -
        name: udp-port
        doc: The source port of a connected QP on RoCE v2, if the driver knows it.
        type: u32
      -
        name: work
        doc: |
          With query, if the driver can tell: whether requests wait to be sent or to be
          acknowledged. They are unanswered if the QP has retried after a timeout since
          it last moved, and refused if the peer has had no receive for them.
        type: u32
        enum: work
      -
        name: acked-psn
        doc: |
          With query, if the driver can tell: a value that changes as requests are
          acknowledged. It wraps, so two readings show movement and not an amount.
        type: u32
      -
        name: received-psn
        doc: The same, as the peer's requests arrive.
        type: u32
  -
    name: field
    attributes:
      -
        name: pad
        type: pad
      -
        name: name
        type: string
      -
        name: value
        doc: In an account only.
        type: u64
      -
        name: optional
        doc: In a port only, like the next two.
        type: flag
      -
        name: enabled
        doc: It is being counted.
        type: flag
      -
        name: port-wide
        doc: No job has it; it is all unattributed.
        type: flag
      -
        name: kind
        doc: What it counts. Absent if the driver does not say.
        type: u32
        enum: kind
      -
        name: obstacle
        doc: In a port only, why an optional field cannot be switched on.
        type: string
  -
    name: reason
    attributes:
      -
        name: pad
        type: pad
      -
        name: no-set
        doc: The pool or the budget was used up.
        type: u64
      -
        name: user-share
        doc: The share of the job's user, or of all users, was used up.
        type: u64
      -
        name: immovable
        doc: The hardware could not move the QP, or count for it.
        type: u64
      -
        name: own-set
        doc: The QP names a set of its program's own.
        type: u64
      -
        name: late
        doc: Counting began after the QP could have sent.
        type: u64
      -
        name: read-failed
        doc: A failed query could not be made up for.
        type: u64
      -
        name: other
        type: u64
  -
    name: user
    attributes:
      -
        name: uid
        doc: In the reader's user namespace. Absent for a cgroup, and for all users together.
        type: u32
      -
        name: sets
        doc: Sets that the user's jobs hold on the device, if that is their whole share.
        type: u32
      -
        name: ended
        doc: The user's ended accounts, if the port is full and these go first.
        type: u32
      -
        name: matched
        doc: In an expiry, those accounts had the attribute of the same name.
        type: flag
      -
        name: age
        doc: In an expiry, the seconds since the latest of those accounts ended.
        type: u32
      -
        name: pad
        type: pad
      -
        name: cgroup-id
        doc: The pod or container whose inner jobs count as one user's.
        type: u64
  -
    name: peer
    attributes:
      -
        name: pad
        type: pad
      -
        name: ip
        doc: A GID that is an IPv6 address, or an IPv4 one mapped into that.
        type: binary
      -
        name: gid
        doc: Any other GID.
        type: binary
      -
        name: lid
        doc: For a path that has no GID.
        type: u32
      -
        name: qps
        doc: Those that have failed, or that count in the part now.
        type: u64
      -
        name: last
        doc: When the last failure became known, in seconds since 1970.
        type: u64
      -
        name: cause
        doc: Of the last failure whose cause is known.
        type: string
      -
        name: module
        type: string
      -
        name: values
        doc: A u64 for each field of the row, in the same order.
        type: binary
      -
        name: first
        doc: When the first failure became known.
        type: u64
      -
        name: first-cause
        doc: Of the first failure, if it is known.
        type: string

operations:
  list:
    -
      name: port-get
      doc: List the ports, those without statistics too.
      attribute-set: rdma_counters
      dump:
        pre: rdma-counters-nl-dump-start
        request:
          attributes: [ dev-index, port, host ]
        reply:
          attributes: [ dev-index, dev-name, port, bindable, stock-driver, mode,
                        pattern, retention, sets, misses, misses-no-set,
                        misses-immovable, field, reader-job, reader-job-matched,
                        private, user-share, query-failures, misses-user-share,
                        misses-budget, budget, manual-counters, expired-accounts,
                        reader-job-hidden, limited-user, disables, misses-own-set, peers,
                        cannot-split, layout, on-for, changes, expiry, accounts-only,
                        failures-by-event, link-is-down ]
    -
      name: enable
      doc: |
        Switch accounting on, or replace its settings, and adopt the running
        QPs. With no pattern each cgroup is a job.
      attribute-set: rdma_counters
      flags: [ admin-perm ]
      do:
        request:
          attributes: [ dev-index, port, pattern, retention, private, user-share,
                        keep, peers, layout ]
        reply: &moved
          attributes: [ moved, not-moved ]
    -
      name: disable
      doc: Switch accounting off. The accounts stay until they expire.
      attribute-set: rdma_counters
      flags: [ admin-perm ]
      do:
        request:
          attributes: [ dev-index, port ]
        reply: *moved
    -
      name: account-get
      doc: |
        Query the hardware, look for jobs that have ended, and list each port's
        accounts by id. Then, for a reader in the root cgroup namespace, come the
        rows unattributed and expired. A port that has never had accounting on has
        no rows. A job's row has no port-wide fields, and none at all if the job has
        never had a set. A row has an optional field only if that has counted, or is
        on and has been while the job had a set.
      attribute-set: rdma_counters
      dump:
        pre: rdma-counters-nl-dump-start
        request:
          attributes: [ dev-index, port, peers, host ]
        reply:
          attributes: [ dev-index, dev-name, port, id, state, cgroup, cgroup-id,
                        qps, field, uncounted-qps, stale, failed, peers, part,
                        started, ended, uid, matched, registered-bytes, last-active,
                        first-error, last-qp-gone, first-link-down, last-link-down,
                        link-downs ]
    -
      name: subscribe
      doc: Send this socket a job-ended for each job that it may see. Asking again sets the flags anew.
      attribute-set: rdma_counters
      do:
        request:
          attributes: [ peers, host ]
    -
      name: job-ended
      doc: A job's final totals. It is sent to each subscriber, not to a group.
      attribute-set: rdma_counters
      event:
        attributes: [ dev-index, dev-name, port, id, state, cgroup, cgroup-id, qps,
                      field, lost, uncounted-qps, failed, peers, part, started, ended,
                      uid, matched, last-active, first-error, last-qp-gone,
                      first-link-down, last-link-down, link-downs ]
    -
      name: connection-get
      doc: List each port's live QPs. One that has no port yet is listed with the first.
      attribute-set: rdma_counters
      dump:
        pre: rdma-counters-nl-dump-start
        request:
          attributes: [ dev-index, port, query, host ]
        reply:
          attributes: [ dev-index, dev-name, port, id, cgroup, cgroup-id, qpn, qp-type,
                        qp-subtype, qp-state, pid, comm, module, peer, peer-qpn, uid,
                        matched, local, traffic-class, udp-port, work, acked-psn,
                        received-psn ]
