/** Adding guarded jobs, and processing them. */

import type { Job, JobsOptions, Processor } from "bullmq";
import { encode, optionalFunction, record, requiredFunction, withFields } from "../encode.js";
import { checked, InvalidInput } from "../errors.js";
import { log } from "../events.js";
import type { Duration } from "../fields.js";
import { checkedGuard, type Guard } from "../guard.js";
import type { Jobs, Operation, Pairs, Reply } from "../native.js";
import { checkWork, Permit } from "../permit.js";
import { pick } from "../pick.js";
import { wait, waitFor } from "../waiting.js";
import { type Attempt, reportOf, run } from "./attempt.js";
import { ENVELOPE, keepEnvelope } from "./envelope.js";
import { EnqueueInDoubt } from "./errors.js";
import { type Fate, meet, putBack } from "./fate.js";

export interface JobPolicy<Data> {
  /** Gives the guard's inputs. By default they are the fields of a job's data, by name. */
  inputs?: (data: Data) => object;
  /** After how many snoozes a job fails with `JobRejected`. The default is 20. */
  maxSnoozes?: number | null;
  /** For a refusal with no `retryAfter`. The default is 5 s, and up to as much again is added. */
  snooze?: Duration;
  /** The longest that a job keeps its place in a worker while it waits. The default is 2 s. */
  waitInPlace?: Duration;
  /** Is told of a ticket that holds a job up, and whose own job may have been lost. */
  onSilent?: (ticket: string) => unknown;
}

export interface AddOptions extends JobsOptions {
  /** To add a lost job again. */
  ticket?: string;
  /** The run that the job is to take up, from `Permit.pause`. */
  paused?: string;
}

/** The part of BullMQ's `Queue` that adds jobs. */
export interface JobQueue<Data, Name, Added> {
  add(name: Name, data: Data, options?: JobsOptions): Promise<Added>;
}

export type Handler<Data, Result, Name extends string = string> = (
  job: Job<Data, Job["returnvalue"], Name>,
  permit: Permit,
  token?: string,
) => Result | PromiseLike<Result>;

/**
 * The jobs of one guard, for their producers and their workers.
 *
 * A job that is refused goes back as a delayed one, which spends no attempt and blocks no worker.
 */
export class GuardedJobs<Data extends object = Record<string, unknown>> {
  readonly #guard: Guard;
  readonly #jobs: Jobs;
  readonly #inputs: JobPolicy<Data>["inputs"];
  readonly #onSilent: JobPolicy<Data>["onSilent"];

  constructor(guard: Guard, policy: JobPolicy<Data> = {}) {
    const { inputs, onSilent, maxSnoozes, ...others } = record(policy, "policy");
    const settings = { ...others, maxSnoozes: maxSnoozes === Infinity ? null : maxSnoozes };
    this.#guard = checkedGuard(guard);
    this.#jobs = withFields(settings, (json) => guard.native.jobs(json));
    this.#inputs = optionalFunction(inputs, "inputs");
    this.#onSilent = optionalFunction(onSilent, "onSilent");
  }

  /**
   * Adds a job as `queue.add` does. Under an ordered lock or a `latest` that issues its ticket,
   * which is cancelled if the job is not added.
   */
  async add<Name, Added>(
    queue: JobQueue<Data, Name, Added>,
    name: Name,
    data: Data,
    options: AddOptions = {},
  ): Promise<Added> {
    const { ticket, paused, ...jobOptions } = record(options, "options");
    const dropping = (["jobId", "deduplication"] as const).find((option) => options[option]);
    if (dropping && !ticket && !paused && this.#guard.native.hasTickets()) {
      throw new InvalidInput(
        `${dropping}: BullMQ drops a duplicate in silence, and its ticket would block the line; ` +
          "use a once or a latest instead",
      );
    }
    // As the worker will get it, so that both find the same key.
    const inputs = this.#inputsOf(JSON.parse(JSON.stringify(record(data, "a job's data"))));
    checked(this.#guard.native.checkInputs(inputs));
    const enqueueing = this.#jobs.enqueue(inputs, encode({ ticket, paused, delay: options.delay }));
    const envelope = JSON.parse((await wait(enqueueing)) as string);

    let job: Added;
    try {
      job = await queue.add(name, { ...data, [ENVELOPE]: envelope }, jobOptions);
    } catch (error) {
      const outcome = await reportPush(enqueueing, "the job was not added");
      throw outcome.inDoubt ? new EnqueueInDoubt(outcome.ticket, error) : error;
    }
    await reportPush(enqueueing, undefined);
    return job;
  }

  /** Gives the processor for a `Worker`. A job that is skipped completes with no result. */
  processor<Result, Name extends string = string>(
    handler: Handler<Data, Result, Name>,
  ): Processor<Data, Result | undefined, Name> {
    checkWork(requiredFunction(handler, "the handler"));
    return async (job, token, signal) => {
      const envelope: unknown = Object(job.data)[ENVELOPE] ?? null;
      const delivery = this.#start(job, envelope);
      let answer = await wait(delivery, signal).catch((error) =>
        signal?.aborted ? putBack(job, token) : Promise.reject(error),
      );
      let attempt: Attempt<Result> | undefined;
      if (typeof answer !== "string") {
        const permit = new Permit(answer, signal);
        keepEnvelope(job, envelope);
        attempt = await run(() => handler(job, permit, token));
        permit.stopWatching();
        (delivery as Operation).respond(encode(await reportOf(job, attempt, signal)));
        answer = await wait(delivery);
      }
      const fate: Fate = JSON.parse(answer as string);
      await this.#reportSilent(fate.silent);
      return meet(fate, job, token, attempt);
    };
  }

  #inputsOf(data: Data): Pairs {
    return pick(this.#guard, this.#inputs ? record(this.#inputs(data), "what inputs gives") : data);
  }

  #start(job: Job<Data>, envelope: unknown): Reply {
    const arrival = JSON.stringify({ envelope, attempts_spent: job.attemptsMade, id: job.id });
    let inputs: Pairs;
    try {
      inputs = this.#inputsOf(job.data);
    } catch (error) {
      return this.#jobs.reject(String(error), arrival);
    }
    return this.#jobs.deliver(inputs, arrival);
  }

  async #reportSilent(tickets: string[]): Promise<void> {
    for (const ticket of tickets) {
      const attempt = await run(() => this.#onSilent?.(ticket));
      // This job has done nothing wrong, and must still be put back.
      if ("error" in attempt) {
        log("error", `onSilent failed: ${JSON.stringify(String(attempt.error))}`);
      }
    }
  }
}

function reportPush(
  enqueueing: Reply,
  error: string | undefined,
): Promise<{ ticket: string; inDoubt: boolean }> {
  (enqueueing as Operation).respond(encode({ error }));
  return waitFor(enqueueing);
}
