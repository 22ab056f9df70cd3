import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Logger, OptionError, type Policy, type PolicyOptions } from "@headgate/core";
import {
  checkBoolean,
  checkFunction,
  checkLogger,
  checkOptionNames,
} from "@headgate/core/internal";
import { type CheckedPolicy, checkPolicy, type ReadPolicyOptions } from "../check/check-policy.js";
import { type Item, readDocument } from "../source/document.js";
import { readText } from "../source/read-text.js";
import { doubtEnding, type Edition } from "./cut-short.js";
import { pollFile, versionOf } from "./file-poller.js";
import { Followers } from "./followers.js";
import { StoreKeeper } from "./store-keeper.js";

export interface LoadPolicyOptions extends ReadPolicyOptions {
  /** Apply the file's changes without a restart. Default false. */
  watch?: boolean;
  /** Hears of each reload, and of why one was refused. Default `console`. */
  logger?: Logger;
  /** Sees each version of the file before it applies. Gives what to apply, or throws to refuse it. */
  refine?: (policy: CheckedPolicy) => CheckedPolicy;
}

export interface LoadedPolicy extends Policy {
  /** Stops watching, and closes the Redis connection if the file opened one. */
  close(): Promise<void>;
}

type Check = (root: Item) => CheckedPolicy;

/** How long a version that may be half-written must stay unchanged to count as meant. */
const GRACE_SECONDS = 3;

/**
 * Reads a YAML or JSON policy file. Throws a `PolicyError` that lists every mistake in it.
 *
 * @example
 * app.use(rateLimit({ policy: loadPolicy("limits.yaml", { watch: true }) }));
 */
export function loadPolicy(path: string | URL, options: LoadPolicyOptions = {}): LoadedPolicy {
  const file = path instanceof URL ? fileURLToPath(path) : path;
  if (typeof file !== "string" || file === "") {
    throw new OptionError(["path"], path, 'Give the path of a file, such as "limits.yaml".');
  }
  checkOptionNames(options, ["watch", "logger", "env", "refine"], []);
  const watch = checkBoolean(options.watch, ["watch"]) ?? false;
  const refine = checkFunction(options.refine, ["refine"]) ?? ((policy) => policy);
  const check: Check = (root) => refine(checkPolicy(root, file, options.env));
  return new FilePolicy(file, watch, checkLogger(options.logger) ?? console, check);
}

class FilePolicy implements LoadedPolicy {
  readonly #file: string;
  /** Absolute, in case the process changes its directory. */
  readonly #path: string;
  readonly #logger: Logger;
  readonly #toPolicy: Check;
  readonly #stores = new StoreKeeper();
  readonly #followers = new Followers();
  readonly #stopPolling: (() => void) | undefined;
  #edition: Edition;
  #current: PolicyOptions;
  #grace: NodeJS.Timeout | undefined;

  constructor(
    file: string,
    readonly isLive: boolean,
    logger: Logger,
    toPolicy: Check,
  ) {
    this.#file = file;
    this.#path = resolve(file);
    this.#logger = logger;
    this.#toPolicy = toPolicy;
    const version = versionOf(this.#path);
    this.#edition = this.#check(readText(this.#path, file));
    this.#current = this.#withStore(this.#edition.policy);
    if (isLive) this.#stopPolling = pollFile(this.#path, version, this.#reload.bind(this));
  }

  get current(): PolicyOptions {
    return this.#current;
  }

  addFollower(apply: () => boolean): void {
    this.#followers.add(apply);
  }

  close(): Promise<void> {
    this.#stopPolling?.();
    clearTimeout(this.#grace);
    return this.#stores.close();
  }

  #reload(version: string, wasReplaced: boolean): void {
    clearTimeout(this.#grace);
    try {
      const text = readText(this.#path, this.#file);
      if (text === this.#edition.text) return;
      const edition = this.#check(text);
      const doubt = doubtEnding(this.#edition, edition);
      // A file that is renamed or linked into place was finished first.
      if (doubt === undefined || (doubt.mayBeMeant && wasReplaced)) this.#apply(version, edition);
      else if (doubt.mayBeMeant) {
        this.#grace = setTimeout(() => this.#apply(version, edition), GRACE_SECONDS * 1000).unref();
        this.#keep(
          `${this.#file}: ${doubt.reason} It applies if unchanged for ${GRACE_SECONDS} s.`,
        );
      } else this.#keep(`${this.#file}: ${doubt.reason}`);
    } catch (error) {
      this.#keep((error as Error).message);
    }
  }

  #check(text: string): Edition {
    const root = readDocument(text, this.#file);
    return { text, root, policy: this.#toPolicy(root) };
  }

  #apply(version: string, edition: Edition): void {
    // The file was written again since it was read, and the poller will bring that version.
    if (versionOf(this.#path) !== version) return;
    this.#current = this.#withStore(edition.policy);
    this.#edition = edition;
    if (!this.#followers.tell()) return;
    const count = this.#current.rules.length;
    this.#logger.info?.(
      `headgate: Reloaded ${this.#file}: ${count} rule${count === 1 ? "" : "s"}.`,
    );
  }

  #keep(why: string): void {
    this.#logger.warn(`headgate: The last good policy stays in force.\n${why}`);
  }

  #withStore({ options, store: settings }: CheckedPolicy): PolicyOptions {
    const store = this.#stores.storeFor(settings);
    return store === undefined ? options : { ...options, store };
  }
}
