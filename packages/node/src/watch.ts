/** A permit's signal. */

import { errorFrom, LeaseLost } from "./errors.js";
import type { Failure, Permit } from "./native.js";
import { isOperation, listen } from "./waiting.js";

/** Aborts when the lease is lost, or when the caller's own signal does. */
export class Watch {
  readonly #controller = new AbortController();
  readonly #caller: AbortSignal | undefined;
  readonly #followCaller = (): void => this.#controller.abort(this.#caller?.reason);
  #stopListening: (() => void) | undefined;

  /** It keeps no hold on the permit, so that one which is forgotten can be collected. */
  constructor(permit: Permit, caller: AbortSignal | undefined) {
    this.#caller = caller;
    caller?.addEventListener("abort", this.#followCaller);
    if (caller?.aborted) {
      this.#followCaller();
    }
    const watching = permit.watch();
    if (isOperation(watching)) {
      this.#stopListening = listen(watching, (loss) => this.#abort(loss as Failure));
    } else if (typeof watching !== "string") {
      this.#abort(watching as Failure);
    }
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  #abort(loss: Failure): void {
    this.#controller.abort(errorFrom(loss));
  }

  stop(): void {
    this.#caller?.removeEventListener("abort", this.#followCaller);
    this.#stopListening?.();
  }

  /** Tells work that has kept only the signal that its permit has been given back. */
  abandon(): void {
    this.stop();
    if (this.#stopListening) {
      this.#controller.abort(new LeaseLost("the permit was garbage-collected before it was ended"));
    }
  }
}
