"""As the bridge's example of this name, with the store and namespace of the environment."""

import sys

import tollgate

try:
    with tollgate.Gate().guard("hold", lock="{key}")(key=sys.argv[1]) as permit:
        print(permit.fence)
        sys.stdin.read()
except tollgate.Refused:
    sys.exit(75)
