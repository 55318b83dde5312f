// A run as an SVG bar chart of ratios to the best peer, on a logarithmic axis that starts bars at level.

import { type Run, ratiosOf, summaryOf, times } from "./run.js";

const [WIDTH, LEFT, RIGHT, TOP, PITCH] = [860, 330, 60, 56, 18];

const escaped = (text: string): string => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
const label = (x: number, y: number, anchor: string, text: string): string =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${escaped(text)}</text>`;

export function chartOf(run: Run): string {
  const bars = run.rows.flatMap((row) => {
    const [ratio] = ratiosOf(run.suite, row);
    return ratio ? [{ name: `${row.group}: ${row.name}`, ratio, octaves: Math.log2(ratio) }] : [];
  });
  const low = Math.floor(Math.min(0, ...bars.map(({ octaves }) => octaves)));
  const high = Math.ceil(Math.max(1, ...bars.map(({ octaves }) => octaves)));
  const x = (octaves: number): number => Math.round(LEFT + ((WIDTH - LEFT - RIGHT) * (octaves - low)) / (high - low));
  const bottom = TOP + PITCH * bars.length;

  const grid = Array.from({ length: high - low + 1 }, (_, i) => low + i).flatMap((octaves) => [
    `<path d="M${x(octaves)} ${TOP}V${bottom}" stroke="${octaves === 0 ? "#444" : "#ddd"}"/>`,
    label(x(octaves), TOP - 6, "middle", `${2 ** octaves}×`),
  ]);
  const rows = bars.flatMap(({ name, ratio, octaves }, i) => {
    const [from, to, y] = [x(Math.min(0, octaves)), x(Math.max(0, octaves)), TOP + PITCH * i];
    return [
      label(LEFT - 8, y + 13, "end", name),
      `<rect x="${from}" y="${y + 3}" width="${to - from}" height="12" fill="${ratio < 1 ? "#c4442e" : "#2f6fb3"}"/>`,
      label(to + 5, y + 13, "start", times(ratio)),
    ];
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 12}" role="img" font-family="sans-serif" font-size="12" fill="#222">
<title>${escaped(summaryOf(run))}</title>
<rect width="100%" height="100%" fill="#fff"/>
${[label(WIDTH / 2, 22, "middle", "Speed relative to the best peer on each workload"), ...grid, ...rows].join("\n")}
</svg>
`;
}
