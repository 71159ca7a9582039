// Run in a page that is loading. Times are milliseconds since its navigation began.
(async () => {
  const nextFrame = () => new Promise(requestAnimationFrame);
  const painted = async (holds) => {
    while (!holds()) await nextFrame();
    await nextFrame();
    return performance.now();
  };
  const search = (text) => Object.assign(document.querySelector("aside input"), { value: text }).dispatchEvent(new Event("input"));

  const shown = await painted(() => document.querySelector(".tree a"));
  search("dev54321");
  const searched = await painted(() => document.querySelector(".tree a")?.title.includes("dev54321"));

  search("");
  document.querySelector(".tree [aria-expanded]")?.click();
  await painted(() => document.querySelector(".tree").scrollHeight > 1e6);
  let frame = 0;
  for (let i = 0, last = performance.now(); i < 120; i++) {
    document.querySelector(".tree").scrollTop += 200;
    await nextFrame();
    frame = Math.max(frame, performance.now() - last);
    last = performance.now();
  }
  return { shown, searched, frame };
})();
