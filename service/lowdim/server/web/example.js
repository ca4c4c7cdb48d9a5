// A generated table to try: three kinds of fruit, the same each time.

const COLUMNS = ["weight_g", "diameter_mm", "sugar_brix", "acidity_g_l", "firmness_n"];
const SPREADS = [18, 4, 0.9, 0.8, 6];
const MEANS = { apple: [170, 74, 12.5, 6, 68], pear: [190, 67, 13.5, 2.8, 52], plum: [95, 53, 15.5, 8, 30] };

export function exampleFile() {
  let seed = 7;
  const uniform = () => (seed = (seed * 16807) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const rows = Object.entries(MEANS).flatMap(([fruit, means]) =>
    Array.from({ length: 50 }, (_, number) => {
      const [size, ripeness] = [normal(), normal()];
      const shared = [size, size, ripeness, -ripeness, -ripeness];
      const values = means.map((mean, at) => (mean + SPREADS[at] * (shared[at] + normal() / 2)).toFixed(1));
      return [`${fruit}-${number + 1}`, fruit, ...values];
    }),
  );
  return new File([[["id", "fruit", ...COLUMNS], ...rows].join("\n") + "\n"], "fruit.csv");
}
