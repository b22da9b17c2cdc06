// Brings what is shown up to date by changing only what differs. To replace it would drop the focus, and cut a swipe short.

function patchChildren(parent, wanted) {
  wanted.forEach((node, i) => {
    const shown = parent.childNodes[i];
    if (!shown) parent.append(node);
    else if (shown.nodeName !== node.nodeName) shown.replaceWith(node);
    else patch(shown, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && !name.startsWith("data-")) shown.removeAttribute(name); // those come from the layout
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  patchChildren(shown, [...wanted.childNodes]);
}
