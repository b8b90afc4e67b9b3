"use strict";

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function addSection(id, title) {
  const section = add(document.querySelector("main"), "section");
  section.id = id;
  add(section, "h2", title);
  return section;
}

function short(number) {
  return String(Number(number.toPrecision(4)));
}
