// One SVG of the headline figures: a panel of bars for each, from zero, with the spread as a line.
import { type FigureResult, type Results, rowsOf } from "./results.ts";
import { amount } from "./tables.ts";
import { FLOOR, MUSTER } from "./target.ts";

const COLUMNS = 2;
const MARGIN = 20;
const PANEL_WIDTH = 430;
const NAME_WIDTH = 90;
const BAR_WIDTH_MAX = 240;
const LINE = 22;
const COLOURS: Record<string, string> = { [MUSTER]: "#0969da", [FLOOR]: "#d0d7de" };
const PEER_COLOUR = "#8c959f";

const escaped = (text: string) => text.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
const label = (x: number, y: number, text: string, attributes = "") =>
  `<text x="${x}" y="${y}"${attributes}>${escaped(text)}</text>`;

function panel({ chart = "", unit, by }: FigureResult, left: number, top: number): string[] {
  const longest = Math.max(...Object.values(by).map(({ max }) => max)) || 1;
  const start = left + NAME_WIDTH;
  const x = (value: number) => start + Math.max(1, Math.round((BAR_WIDTH_MAX * value) / longest));
  const bars = Object.entries(by).flatMap(([name, { median, min, max }], at) => {
    const y = top + (at + 1) * LINE;
    return [
      label(start - 8, y, name, ' text-anchor="end"'),
      `<rect x="${start}" y="${y - 12}" width="${x(median) - start}" height="15" fill="${COLOURS[name] ?? PEER_COLOUR}"/>`,
      `<path d="M${x(min)} ${y - 4.5}H${x(max)}" stroke="#1f2328"/>`,
      label(x(max) + 6, y, amount(median, unit)),
    ];
  });
  return [label(left, top, chart, ' font-weight="bold"'), ...bars];
}

export function chart(runs: Results[]): string {
  if (runs.some(({ quick }) => quick)) throw new Error("A --quick run is not a measurement, so it gets no chart.");
  const figures = rowsOf(runs)
    .flatMap((row) => row.figures)
    .filter((figure) => figure.chart && Object.keys(figure.by).length > 0);
  if (figures.length === 0) throw new Error("These results hold none of the chart's figures. Run the compared rows.");
  const panelHeight = (Math.max(...figures.map(({ by }) => Object.keys(by).length)) + 2) * LINE;
  const width = 2 * MARGIN + COLUMNS * PANEL_WIDTH;
  const height = 2 * MARGIN + LINE + Math.ceil(figures.length / COLUMNS) * panelHeight;
  const panels = figures.flatMap((figure, at) =>
    panel(figure, MARGIN + (at % COLUMNS) * PANEL_WIDTH, MARGIN + 12 + Math.floor(at / COLUMNS) * panelHeight),
  );
  const caption = "Shorter is better. A bar is the median, and its line runs from the lowest sample to the highest.";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    "<title>Muster's benchmark figures</title>",
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    ...panels,
    label(MARGIN, height - MARGIN - 18, caption, ' fill="#59636e"'),
    label(MARGIN, height - MARGIN, runs[0]?.machine ?? "", ' fill="#59636e"'),
    "</svg>\n",
  ].join("\n");
}
