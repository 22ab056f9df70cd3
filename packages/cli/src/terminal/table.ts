import { safeText } from "./safe-text.js";

export interface Table {
  readonly columns: readonly string[];
  readonly rows: readonly (readonly string[])[];
  /** The indexes of the columns that hold figures. */
  readonly figures?: readonly number[];
}

/** Figures line up on the right. A cell stays on its line, whatever it holds. */
export function showTable({ columns, rows, figures = [] }: Table): string {
  const lines = [columns, ...rows].map((row) => row.map(safeText));
  const widths = columns.map((_name, column) =>
    lines.reduce((width, line) => Math.max(width, line[column].length), 0),
  );
  const pad = (cell: string, column: number): string =>
    figures.includes(column) ? cell.padStart(widths[column]) : cell.padEnd(widths[column]);
  return lines.map((line) => line.map(pad).join("  ").trimEnd()).join("\n");
}
