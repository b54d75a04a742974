// The charts of a card. Card.jsx loads this file, and lends it its `Table`.
import { useEffect } from "react";
import { ChevronRight } from "lucide-react";

// Round times, at most four of them, from 0 up to `total`.
function ticksOf(total) {
  const power = 10 ** Math.floor(Math.log10(total / 4));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => total / each <= 4);
  return Array.from({ length: Math.ceil(total / step) }, (_, index) => Number((index * step).toPrecision(3)));
}

function Waterfall({ intervals, chat, Table }) {
  const total = Math.max(...intervals.map(({ start, milliseconds }) => start + milliseconds)) || 1;
  const ticks = ticksOf(total);
  const percent = (time) => `${(100 * time) / total}%`;
  return (
    <div className="sx-waterfall" style={{ "--tick": percent(ticks[1]) }}>
      <div className="sx-axis" aria-hidden="true">
        <div>
          {ticks.map((tick) => (
            <span key={tick} style={{ left: percent(tick) }}>{tick && (tick >= 1000 ? `${tick / 1000} s` : `${tick} ms`)}</span>
          ))}
        </div>
      </div>
      {intervals.map((each, index) => (
        <details key={index} open={each.open} data-tone={each.tone} data-depth={each.depth} onToggle={() => window.sparkx.relayout()}>
          <summary>
            <span style={{ paddingLeft: `${each.depth * 0.75}rem` }}>
              <ChevronRight className="sx-icon" />
              <span>{each.label} <small>{each.summary}</small></span>
            </span>
            <div><i style={{ "--start": percent(each.start), width: percent(each.milliseconds) }} /></div>
            <time>{each.duration}</time>
          </summary>
          <div>{each.tables.map((table, place) => <Table key={place} table={table} chat={chat} />)}</div>
        </details>
      ))}
    </div>
  );
}

function Chart({ chart }) {
  const total = ({ parts }) => (chart.grouped ? Math.max(0, ...parts) : parts.reduce((sum, part) => sum + part, 0));
  const size = (bar, part) => (chart.grouped ? { "--part": part / (total(bar) || 1) } : { flexGrow: part });
  const largest = Math.max(...chart.bars.map(total)) || 1;
  const crowded = chart.upright && chart.bars.length > 14;
  const labelEvery = crowded ? Math.ceil(chart.bars.length / 6) : 1;
  return (
    <figure className="sx-chart" data-upright={chart.upright} data-crowded={crowded} data-grouped={Boolean(chart.grouped)}>
      <ol>
        {chart.bars.map((bar, index) => (
          <li key={index} title={`${bar.label}: ${bar.text}`}>
            <span>{(chart.bars.length - 1 - index) % labelEvery === 0 && bar.label}</span>
            <div style={{ "--share": total(bar) / largest }}>
              <div>{bar.parts.map((part, series) => <i key={series} data-series={series} style={size(bar, part)} />)}</div>
              <small>{total(bar) > 0 && (!crowded || total(bar) === largest) && bar.text}</small>
            </div>
          </li>
        ))}
      </ol>
      <figcaption>
        {chart.series.map((name, series) => <span key={series}><i data-series={series} />{name}</span>)}
      </figcaption>
    </figure>
  );
}

function Matrix({ matrix: { labels, counts, caption } }) {
  const share = (row, count) => count / (row.reduce((sum, each) => sum + each, 0) || 1);
  return (
    <figure className="sx-matrix sx-scroll">
      <table>
        <thead>
          <tr><td />{labels.map((label, column) => <th key={column} scope="col" title={label}>{column + 1}</th>)}</tr>
        </thead>
        <tbody>
          {counts.map((row, index) => (
            <tr key={index}>
              <th scope="row" title={labels[index]}>{labels[index]} <small>{index + 1}</small></th>
              {row.map((count, column) => (
                <td key={column} title={`${labels[index]} → ${labels[column]}`} data-right={column === index} style={{ "--share": share(row, count) }}>
                  {count || ""}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <figcaption className="sx-hint">{caption}</figcaption>
    </figure>
  );
}

const Charts = window.sparkx.stable("Charts", ({ card, chat, Table }) => {
  useEffect(() => window.sparkx.relayout(), []);
  return (
    <>
      {card.matrix && <Matrix matrix={card.matrix} />}
      {card.chart && <Chart chart={card.chart} />}
      {card.waterfall?.length > 0 && <Waterfall intervals={card.waterfall} chat={chat} Table={Table} />}
    </>
  );
});

export default <Charts {...props} />;
