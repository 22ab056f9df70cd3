const MOST_TABLES = 2 ** 16;
const BLOCKS_SERIES = -1;

/** The keys of one series of one rule. */
export class Table {
  size = 0;

  constructor(
    readonly id: number,
    readonly rule: string,
    readonly series: number,
  ) {}
}

/** Every table of a store, by rule and series, and by the id that fits in a page's column. */
export class Tables {
  readonly byId: Table[] = [];
  readonly #byRule = new Map<string, Map<number, Table>>();

  usage(rule: string, series: number): Table {
    return this.#byRule.get(rule)?.get(series) ?? this.#create(rule, series);
  }

  blocks(rule: string): Table {
    return this.usage(rule, BLOCKS_SERIES);
  }

  ofRule(rule: string): Iterable<Table> {
    return this.#byRule.get(rule)?.values() ?? [];
  }

  #create(rule: string, series: number): Table {
    if (this.byId.length === MOST_TABLES) {
      throw new RangeError(
        `headgate: rule "${rule}" takes the memory store past ${MOST_TABLES} different rules and ` +
          "windows. Each new window starts afresh, so a limit function must choose from a fixed set.",
      );
    }
    const table = new Table(this.byId.length, rule, series);
    this.byId.push(table);
    this.#byRule.set(rule, (this.#byRule.get(rule) ?? new Map()).set(series, table));
    return table;
  }
}
