// What the pages of `tune` and `plot` share. They also have the monitor's dom.js and format.js.
const add = (parent, tag, text = "") => parent.appendChild(element(tag, "", text));

function addSection(id, title) {
  return document.querySelector("main").appendChild(Object.assign(element("section", "", element("h2", "", title)), { id }));
}
