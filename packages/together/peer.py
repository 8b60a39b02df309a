import sys

import tollgate

order, name, *ticket = sys.argv[1:]
guard = tollgate.Gate().guard(name)
if order == "issue":
    print(guard.issue())
    sys.exit()
try:
    with guard().ticket(*ticket) if ticket else guard() as permit:
        print(permit.fence or 0, flush=True)
        sys.stdin.read()
except tollgate.Refused:
    sys.exit(75)
