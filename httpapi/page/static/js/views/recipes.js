/** @type {({ title: string } & import("../live.js").Query)[]} */
export const recipes = [
  { title: "Count by first level", map: `emit(this._id.split("/")[0], 1);`, reduce: "_count" },
  { title: "List ids", map: "emit(this._id);" },
  { title: "Low batteries", map: "if (this.battery < 20) {\n  emit({ id: this._id, battery: this.battery });\n}" },
  { title: "Sum by room", map: `if (this.room && typeof this.watts === "number") {\n  emit(this.room, this.watts);\n}`, reduce: "_sum" },
  {
    title: "Min, mean and max",
    map: `if (this.room && typeof this.celsius === "number") {\n  emit(this.room, this.celsius);\n}`,
    reduce: "_stats",
  },
  {
    title: "Top ten",
    map: "if (this.watts > 0) {\n  emit({ id: this._id, watts: this.watts });\n}",
    reduce: "return result\n  .sort((a, b) => b.watts - a.watts)\n  .slice(0, 10);",
  },
  {
    title: "Look up another document",
    map: `if (this.room) {\n  const room = api.getDocument("rooms/" + this.room);\n  emit({ id: this._id, floor: room?.floor });\n}`,
  },
];
