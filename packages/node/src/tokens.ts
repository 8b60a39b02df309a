/** Tickets and paused runs are strings, so that they travel in any message. */

import { decode } from "./decode.js";
import { text } from "./encode.js";
import { checked } from "./errors.js";
import { native } from "./native.js";

export interface TicketFields {
  /** The key of its ordered lock or `latest`. */
  key: string;
  /** Its number in line, which restarts at 1 each time the line drains. */
  number: number;
}

export interface PausedFields {
  /** The name of the run's guard. */
  guard: string;
  /** The ticket whose turn the run keeps. */
  ticket?: string;
}

/** Checks a ticket, and gives what it says of itself. */
export function readTicket(ticket: string): TicketFields {
  const { key, number } = decode<TicketFields>(checked(native.readTicket(text(ticket, "ticket"))));
  return { key, number };
}

/** Checks a paused run, and gives what it says of itself. */
export function readPaused(paused: string): PausedFields {
  const { guard, ticket } = decode<PausedFields>(
    checked(native.readPaused(text(paused, "paused"))),
  );
  return { guard, ticket };
}
