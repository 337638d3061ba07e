import { useEffect, useLayoutEffect, useRef } from "preact/hooks";

/**
 * Keeps the end in view as the content grows, unless the reader has scrolled away from it.
 * A change of `sent` goes back to the end. A change of `first` means that earlier items came, and keeps the place.
 */
export function useScroll(sent: number, first?: string) {
  const scroller = useRef<HTMLDivElement>(null);
  const place = useRef({ stuck: true, top: 0 }).current;
  const toEnd = () => scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  useEffect(() => {
    const element = scroller.current!;
    // A question that is being read must not slide away from under the pointer.
    const deciding = () => element.querySelector(".question:hover") && element.querySelector(".question:not(.over)");
    const growth = new ResizeObserver(() => place.stuck && !deciding() && toEnd());
    growth.observe(element);
    growth.observe(element.firstElementChild!);
    return () => growth.disconnect();
  }, []);
  useLayoutEffect(() => {
    place.stuck = true;
    toEnd();
  }, [sent]);

  // This is read before the new items are drawn.
  const fromEnd = scroller.current ? scroller.current.scrollHeight - scroller.current.scrollTop : 0;
  useLayoutEffect(() => void scroller.current!.scrollTo(0, scroller.current!.scrollHeight - fromEnd), [first]);

  function scrolled(event: Event) {
    const { scrollTop, scrollHeight, clientHeight } = event.currentTarget as Element;
    place.stuck = scrollHeight - scrollTop - clientHeight < 40 || (place.stuck && scrollTop >= place.top);
    place.top = scrollTop;
  }
  return { scroller, scrolled };
}
