type Apply = () => boolean;

/** The limiters that use a policy. They are held weakly, since a policy may outlive any number. */
export class Followers {
  readonly #all = new Set<WeakRef<Apply>>();
  readonly #departures = new FinalizationRegistry<WeakRef<Apply>>((gone) => this.#all.delete(gone));

  add(apply: Apply): void {
    const follower = new WeakRef(apply);
    this.#all.add(follower);
    this.#departures.register(apply, follower);
  }

  /** Has each take up a change. False if they all refuse it; each has then logged why. */
  tell(): boolean {
    const answers = [...this.#all].flatMap((follower) => follower.deref()?.() ?? []);
    return answers.length === 0 || answers.includes(true);
  }
}
