// Pictures that need the key, and so are fetched. Each is fetched once it is near the screen.
import { blobUrl, path } from "./api.js";
import { h, kept } from "./dom.js";

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      target.load();
    }
  },
  { rootMargin: "600px" },
);

export function picture(tag, route, alt) {
  return kept(route, () => {
    const image = h(tag, { alt, onload: () => URL.revokeObjectURL(image.src) });
    image.load = async () => {
      try {
        image.src = await blobUrl(route);
      } catch (error) {
        image.replaceWith(h("p.warning", `${alt} cannot be shown. ${error.message}`));
      }
    };
    watcher.observe(image);
    return image;
  });
}

/** An attachment's thumbnail. A photo that is only an address is not fetched. */
export function thumbnail(tag, photo, alt) {
  return photo.startsWith("att_") ? picture(tag, path`/v1/attachments/${photo}/thumbnail`, alt) : h("code", photo);
}
