// Dragging a card of the workbench onto another. The server keeps the order, and draws it.
"use strict";

on("dragstart", ".card-head", (head, event) => {
  event.dataTransfer.effectAllowed = "move";
  event.dataTransfer.setDragImage(head.parentElement, event.offsetX, event.offsetY);
  head.parentElement.classList.add("lifted");
});

on("dragover", "[data-card]", (card, event) => {
  if (!all(".lifted").length) return;
  event.preventDefault();
  for (const other of all("[data-card]")) other.classList.toggle("target", other === card);
});

on("drop", "[data-card]", (card, event) => {
  const [lifted] = all(".lifted");
  const [form] = all("form.dropped");
  if (!lifted) return;
  event.preventDefault();
  form.elements.card.value = lifted.dataset.card;
  form.elements.target.value = card.dataset.card;
  form.requestSubmit();
});

document.addEventListener("dragend", () => all("[data-card]").forEach((card) => card.classList.remove("lifted", "target")));
