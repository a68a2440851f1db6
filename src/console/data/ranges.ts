/** Recent ranges, by their length in minutes. */
export const RANGES: Record<string, string> = {
  5: "5 minutes",
  15: "15 minutes",
  60: "1 hour",
  360: "6 hours",
  1440: "24 hours",
};
