# frozen_string_literal: true

require "tollgate/record"

# What the operator's methods report. sig/status.rbs says what each field means.
module Tollgate
  WindowLimit = Record.define(:every, :limit)
  Control = Record.define(:key, :guard, :limit, :raise, :by, :why, :age, :time_left,
                          kind: Symbol, windows: [WindowLimit], set_at: Time)

  Holder = Record.define(:id, :label, :caller_label, :owner, :age, :time_left, :weight, :fence, :shared, :revoked)
  Waiter = Record.define(:label, :caller_label, :age, :blocked, :waits_for)
  Slots = Record.define(:in_use, :limit)
  WindowStatus = Record.define(:every, :limit, :capacity, :remaining, :reset_after, algorithm: Symbol)
  Usage = Record.define(:cool_down, windows: [WindowStatus])
  Bucket = Record.define(:bucket, :done, :retained, :paused)
  QueuedTicket = Record.define(:ticket, :number, :halt, :age, :silent, :snoozed, state: Symbol)
  Line = Record.define(:ticket_count, :failed, tickets: [QueuedTicket])
  OnceStatus = Record.define(:done, :retained, :paused)
  LatestStatus = Record.define(:unserved, :pending, :newest, :debouncing, :paused)
  KeyStatus = Record.define(:key, :holder_count, :waiter_count,
                            rule: Symbol, holders: [Holder], waiters: [Waiter],
                            semaphore: Slots, rate_limit: Usage, period: Bucket,
                            ordered_lock: Line, once: OnceStatus, latest: LatestStatus)
  Observed = Record.define(:key, :would_refuse, rule: Symbol, semaphore: Slots, rate_limit: Usage)
  Status = Record.define(:store, :namespace, :next, controls: [Control], keys: [KeyStatus], observed: [Observed])

  HistoryEntry = Record.define(:name, :length, :keys, :bucket, :holder, :label, :exit_code, :note,
                               outcome: Symbol, started_at: Time)
  Due = Record.define(:guard, :key, :bucket, :overdue, :age, due_at: Time)
end
