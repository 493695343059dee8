# SPDX-License-Identifier: GPL-2.0
"""The function behind port 2 of a multi-port ConnectX-5. It has no RDMA device of its own."""

import mlx5
import mlx5_caps


class Model(mlx5.Model):
    pci_id = 0x1019
    defaults = mlx5_caps.DEFAULTS | {"roce": True, "cc_query_allowed": 1}

    def on_query_hca_cap(self, request, response):
        super().on_query_hca_cap(request, response)
        if request["op_mod"] >> 1 == mlx5_caps.GENERAL:
            response.inner("capability", "cmd_hca_cap").update(
                {"affiliate_nic_vport_criteria": 1, "native_port_num": 2})
