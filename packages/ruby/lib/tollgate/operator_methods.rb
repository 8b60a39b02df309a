# frozen_string_literal: true

module Tollgate
  # The methods of {Gate} that look at a fleet and step in.
  module OperatorMethods
    # Moves a line past a ticket, or clears its failure. False if there was nothing to do.
    def skip(ticket) = ask_for(:skip, ticket:)

    # Gives the holders, waiters, usage and tickets of every key that begins with `prefix`.
    def status(prefix = "") = Status.read(ask(:status, prefix:))

    # Gives about `limit` keys of the status. `cursor` is the `next` of the page before.
    def status_page(prefix = "", cursor: nil, limit: 100) = Status.read(ask(:status_page, prefix:, cursor:, limit:))

    # Revokes the leases on a lock or semaphore, and gives their number.
    # Each holder is told at its next renewal, and its lease is free once it stops or expires.
    def release(key) = ask_for(:release, key:)

    # Frees a lock or semaphore at once, although its holders may still be running.
    def force_release(key) = ask_for(:force_release, key:)

    # Forgets one rule's state for a key, and says whether there was any.
    def reset(rule, key) = ask_for(:reset, rule:, key:)

    # Refuses new calls of a key, or of the guard of this name, in every process. Running work goes on.
    # Without `lasting` it holds until {#unsuspend}. A warning is logged if nothing is using the key.
    def suspend(key = nil, guard: nil, lasting: nil, why: nil, by: nil)
      Control.read(ask(:suspend, key:, guard:, lasting:, why:, by:))
    end

    # Lifts the suspension of a key or a guard, and says whether it had one.
    def unsuspend(key = nil, guard: nil) = ask_for(:unsuspend, key:, guard:)

    # Waits until a key has no lease, and says whether it has none. Suspend the key first.
    def drain(key, wait: :forever) = ask_for(:drain, key:, wait:)

    # Puts a ceiling on every caller's limit: a semaphore's, as 5, or a rate's, as "50/min".
    # With `raise` it is a floor instead.
    def set_override(key, limit, raise: false, lasting: nil, why: nil, by: nil)
      Control.read(ask(:set_override, key:, limit:, raise:, lasting:, why:, by:))
    end

    # Lifts a key's overrides, and says whether it had any.
    def clear_override(key) = ask_for(:clear_override, key:)

    # Ends a key's cool-down and keeps its usage. False if it was not cooling down.
    def clear_cool_down(key) = ask_for(:clear_cool_down, key:)

    # Gives the suspensions and overrides whose key or guard begins with `prefix`.
    def controls(prefix = "") = Control.read_each(ask(:controls, prefix:))

    # Gives the runs in the history of this name, or in every history, newest first.
    def history(name = nil) = HistoryEntry.read_each(ask(:history, name:))

    # Gives the periods that are past their `due` with no success, among the policy's guards and those
    # made on this gate. Where a period needs inputs, ask {Guard#due}.
    # It raises {InvalidInput} if there is no period to check.
    def overdue = Due.read_each(ask(:overdue))

    private

    def ask(...) = Waiting.ask(@native, ...)

    def ask_for(...) = JSON.parse(ask(...))
  end
end
