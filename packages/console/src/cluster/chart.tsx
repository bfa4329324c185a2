import { type PointerEvent, useState } from "react";
import { dateTime } from "../language/t.ts";

const [WIDTH, HEIGHT] = [200, 40];

interface ChartProps {
  label: string;
  points: { atMs: number; value: number }[];
  format(value: number): string;
}

/** A line from zero to its own peak. It names the latest value, or the one under the pointer. */
export function Chart({ label, points, format }: ChartProps) {
  const [pointed, setPointed] = useState<number>();
  const peak = Math.max(1, ...points.map(({ value }) => value));
  const xOf = (index: number) => (index / Math.max(1, points.length - 1)) * WIDTH;
  const drawn = points.length === 1 ? [...points, ...points] : points;
  const line = drawn.map(({ value }, index) => `${xOf(index)},${HEIGHT - 1 - (value / peak) * (HEIGHT - 6)}`).join(" ");
  const shown = points.at(pointed ?? -1);

  function point({ clientX, currentTarget }: PointerEvent): void {
    const { left, width } = currentTarget.getBoundingClientRect();
    setPointed(Math.max(0, Math.round(((clientX - left) / width) * (points.length - 1))));
  }

  return (
    <figure className="chart" onPointerMove={point} onPointerLeave={() => setPointed(undefined)}>
      <figcaption>
        <span>{pointed !== undefined && shown ? dateTime(shown.atMs).slice(11) : label}</span>
        <b>{shown ? format(shown.value) : "–"}</b>
      </figcaption>
      <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden>
        {shown && <polygon points={`0,${HEIGHT} ${line} ${WIDTH},${HEIGHT}`} />}
        <polyline points={line} />
        {pointed !== undefined && <line x1={xOf(pointed)} x2={xOf(pointed)} y2={HEIGHT} />}
      </svg>
    </figure>
  );
}
