"""Checks each way of deploying that docs/guides/running.md describes. Arguments pick some of them."""

import sys

from daemons import Sandbox, section
from deploy_backup import check_backup
from deploy_hosted import check_neon, check_roles, check_supabase
from deploy_managed import check_managed
from deploy_nginx import check_two_replicas
from deploy_standby import check_standby

CHECKS = {
    "nginx": check_two_replicas,
    "managed": check_managed,
    "standby": check_standby,
    "backup": check_backup,
    "roles": check_roles,
    "neon": check_neon,
    "supabase": check_supabase,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKS:
        with section(name), Sandbox() as sandbox:
            CHECKS[name](sandbox)
