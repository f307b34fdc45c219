// The session view. A page holds only a stretch of the session, so the server does the finding.
"use strict";

{
  const transcript = document.getElementById("transcript");
  const form = document.getElementById("find");
  const box = form.elements.find;
  const { session, hide } = transcript.dataset;
  /** The text that was found, each occurrence as [position, number within the message], and the current one. */
  let found = { text: "", places: [], at: -1 };
  let marks = JSON.parse(transcript.dataset.marks);
  let stepping = Promise.resolve();

  const textOf = (position) => document.getElementById(`t${position}`);
  const literally = (text) => text.trim().replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/\s+/g, "\\s+");

  /** A match may span elements, as in highlighted code. */
  function ranges(element, texts) {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const nodes = [];
    let whole = "";
    while (walker.nextNode()) {
      nodes.push([walker.currentNode, whole.length]);
      whole += walker.currentNode.data;
    }
    let index = 0;
    const point = (offset) => {
      while (index + 1 < nodes.length && nodes[index + 1][1] <= offset) index++;
      return [nodes[index][0], offset - nodes[index][1]];
    };
    return [...whole.matchAll(new RegExp(texts.map(literally).join("|"), "gi"))].slice(0, 2000).map((match) => {
      const range = new Range();
      range.setStart(...point(match.index));
      range.setEnd(...point(match.index + match[0].length));
      return range;
    });
  }

  function paint() {
    const texts = (found.text ? [found.text] : marks).filter((text) => text.trim());
    const painted = texts.length ? all(".text", transcript).flatMap((text) => ranges(text, texts)) : [];
    CSS.highlights.set("found", new Highlight(...painted.slice(0, 5000)));
  }

  function centre(part) {
    const holder = (part.startContainer?.parentElement ?? part).closest(".code");
    if (holder) holder.scrollTop += part.getBoundingClientRect().top - holder.getBoundingClientRect().top - 60;
    if (holder) holder.scrollLeft += part.getBoundingClientRect().left - holder.getBoundingClientRect().left - holder.clientWidth / 2;
    scrollBy(0, part.getBoundingClientRect().top - innerHeight / 3);
  }

  async function search(text) {
    const places = [];
    for (let cursor = ""; cursor !== null; ) {
      const reply = await fetch(`/api/history/sessions/${session}/find?${new URLSearchParams({ q: text, limit: 1000, cursor })}`);
      const page = await reply.json();
      if (!reply.ok) throw new Error(page.error.message);
      for (const { position, count } of page.matches) for (let number = 0; number < count; number++) places.push([position, number]);
      cursor = page.next;
    }
    return { text, places, at: -1 };
  }

  async function reveal(position, number) {
    if (!textOf(position)) {
      await htmx.ajax("GET", `/history/${session}/messages?${new URLSearchParams({ at: position, hide })}`, transcript);
    }
    if (textOf(position).querySelector(".rest")) {
      await htmx.ajax("GET", `/history/${session}/messages/${position}`, { target: textOf(position), swap: "outerHTML" });
    }
    const message = textOf(position).closest(".message");
    for (const other of all(".hit", transcript)) other.classList.remove("hit");
    message.classList.add("hit");
    message.open = true;
    // Markdown may have swallowed a match, such as one in a link's address.
    const within = ranges(textOf(position), [found.text]);
    const range = within[Math.min(number, within.length - 1)];
    CSS.highlights.set("current", Object.assign(new Highlight(...(range ? [range] : [])), { priority: 1 }));
    centre(range ?? message);
    remember({ find: found.text, at: position, after: null, before: null, mark: null });
  }

  /** In the address, and in the links that toggle roles. */
  function remember(changes) {
    const changed = (address) => {
      const url = new URL(address);
      for (const [name, value] of Object.entries(changes)) value === null ? url.searchParams.delete(name) : url.searchParams.set(name, value);
      return url;
    };
    history.replaceState(null, "", changed(location.href));
    for (const toggle of all(".toggle")) toggle.href = changed(toggle.href);
  }

  async function move(by, from) {
    const text = box.value.trim();
    if (!text) return end();
    if (text !== found.text) found = await search(text);
    const count = found.places.length;
    CSS.highlights.delete("current");
    if (count) {
      const first = by < 0 ? count - 1 : Math.max(found.places.findIndex(([position]) => position >= from), 0);
      found.at = found.at < 0 ? first : (found.at + by + count) % count;
      await reveal(...found.places[found.at]);
    }
    paint();
    form.querySelector("output").value = count ? `${found.at + 1} / ${count}` : form.dataset.none;
  }

  function end() {
    [found, marks] = [{ text: "", places: [], at: -1 }, []];
    box.value = form.querySelector("output").value = "";
    CSS.highlights.clear();
    remember({ find: null });
  }

  /** One after another, however fast Enter is pressed. */
  const queue = (act) => (stepping = stepping.then(act).catch((error) => (form.querySelector("output").value = error.message)));

  box.addEventListener("keydown", (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    queue(event.key === "Escape" ? end : () => move(event.shiftKey ? -1 : 1, 0));
    if (event.key === "Escape") box.blur();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  on("click", "[data-step]", (button) => queue(() => move(Number(button.dataset.step), 0)));

  // Earlier messages must not push away what is being read, and new ones keep the end in view if it was.
  let settle = null;
  transcript.addEventListener("htmx:beforeSwap", ({ target, detail }) => {
    const [anchor, height] = [target.nextElementSibling, target.nextElementSibling?.getBoundingClientRect().top];
    if (target.id === "earlier" && anchor) settle = () => scrollBy(0, anchor.getBoundingClientRect().top - height);
    if (target.id === "end" && detail.shouldSwap && target.getBoundingClientRect().top < innerHeight) settle = () => scrollTo(0, document.body.scrollHeight);
  });
  document.addEventListener("htmx:afterSwap", () => {
    settle?.();
    settle = null;
    paint();
  });

  paint();
  const [hit] = all(".hit", transcript);
  const words = marks.filter((text) => text.trim());
  if (box.value) queue(() => move(1, Number(new URLSearchParams(location.search).get("at"))));
  else if (hit) centre((words.length && ranges(hit, words).at(0)) || hit);
  else if ("follow" in transcript.dataset) scrollTo(0, document.body.scrollHeight);
}
