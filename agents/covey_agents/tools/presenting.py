"""The tools by which a model adds blocks to its answer. Their names and arguments are those of Wingman's."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from covey_agents.tools.tool import tool
from covey_core.blocks import AnyBlock, Audio, Cell, Chart, Figure, Figures, Images, Medium, Number, Series, Table
from covey_core.context import RunContext
from covey_core.errors import ToolError
from covey_core.storable import to_json


class _Data(BaseModel):
    """Props that only style a component, such as colours, are passed over."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Props(_Data):
    title: str = ""
    subtitle: str = ""

    def as_block(self) -> AnyBlock:
        raise NotImplementedError

    @property
    def heading(self) -> str:
        return ": ".join(filter(None, [self.title, self.subtitle]))


class _Column(_Data):
    key: str
    label: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"key": value} if isinstance(value, str) else value


class _DataTable(_Props):
    """Rows of values under headings. Each row is an object with the columns' keys."""

    columns: list[_Column]
    rows: list[dict[str, Cell] | list[Cell]]

    @model_validator(mode="after")
    def _has_known_keys(self) -> Self:
        keys = {column.key for column in self.columns}
        for row in self.rows:
            if isinstance(row, dict) and (unknown := row.keys() - keys):
                raise ValueError(f"a row has the key {min(unknown)!r}, which is no column's")
        return self

    def as_block(self) -> AnyBlock:
        rows = [row if isinstance(row, list) else [row.get(each.key) for each in self.columns] for row in self.rows]
        return Table(title=self.heading, columns=[each.label or each.key for each in self.columns], rows=rows)


class _Stat(_Data):
    label: str
    value: str | Number
    helper: str = ""


class _StatGrid(_Props):
    """A few key values, each with a label."""

    stats: list[_Stat]

    def as_block(self) -> AnyBlock:
        items = [Figure(label=each.label, value=each.value, note=each.helper) for each in self.stats]
        return Figures(title=self.heading, items=items)


class _Point(_Data):
    label: str
    value: Number | None


class _Series(_Data):
    name: str = ""
    data: list[_Point]

    @model_validator(mode="after")
    def _has_distinct_labels(self) -> Self:
        if len({point.label for point in self.data}) < len(self.data):
            raise ValueError("two points of a series have the same label")
        return self


class _BarChart(_Props):
    """Values compared by category."""

    series: list[_Series]
    unit: str = Field("", alias="yLabel")

    def as_block(self) -> Chart:
        labels = list(dict.fromkeys(point.label for each in self.series for point in each.data))
        series = []
        for each in self.series:
            by_label = {point.label: point.value for point in each.data}
            series.append(Series(name=each.name, values=[by_label.get(label) for label in labels]))
        return Chart(title=self.heading, labels=labels, series=series, unit=self.unit)


class _LineChart(_BarChart):
    """Values over time."""

    def as_block(self) -> Chart:
        return super().as_block().model_copy(update={"kind": "line"})


class _Images(_Props):
    """Pictures, by an address or an attachment's id that the user or a tool gave."""

    items: list[Medium]

    def as_block(self) -> AnyBlock:
        return Images(title=self.heading, items=self.items)


class _Audio(_Images):
    """Recordings, by an address that the user or a tool gave."""

    def as_block(self) -> AnyBlock:
        return Audio(title=self.heading, items=self.items)


_COMPONENTS: dict[str, type[_Props]] = {
    "data_table": _DataTable,
    "stat_grid": _StatGrid,
    "bar_chart": _BarChart,
    "line_chart": _LineChart,
    "images": _Images,
    "audio": _Audio,
}
_ALIASES = {"area_chart": "line_chart", "table": "data_table", "figures": "stat_grid"}
ComponentId = Annotated[str, Field(alias="componentId", description=f"One of: {', '.join(_COMPONENTS)}.")]


@tool
def ui_registry_list() -> list[dict[str, Any]]:
    """List the components that ui_present can show."""
    return [{"componentId": name, "description": props.__doc__} for name, props in _COMPONENTS.items()]


@tool
def ui_registry_get(component: ComponentId) -> dict[str, Any]:
    """Get the JSON Schema of a component's props."""
    return {"componentId": component, "propsSchema": _props_of(component).model_json_schema()}


@tool
def ui_present(
    ctx: RunContext,
    component: ComponentId,
    props: dict[str, Any],
    text: Annotated[str | None, Field(alias="textFallback", description="The same in words.")] = None,
    layout: Annotated[Any, Field(description="Ignored.")] = None,
    is_alone: Annotated[Any, Field(alias="uiOnly", description="Ignored.")] = None,
) -> dict[str, Any]:
    """Show a table, figures, a chart, images or audio with your answer. Do not repeat its content in the answer."""
    try:
        block = _props_of(component).model_validate(props).as_block()
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, each['loc'])) or 'props'}: {each['msg']}" for each in error.errors()[:3]]
        message = f"Nothing was shown. {'; '.join(problems)}. ui_registry_get has the props of {component}."
        raise ToolError(message, code="bad_arguments") from None
    if isinstance(block, Images | Audio):
        _require_known_addresses(ctx, block.items)
    block.text = (text or "").strip() or None
    return block.model_dump(exclude_defaults=True) | {"type": block.type}


def _props_of(component: str) -> type[_Props]:
    props = _COMPONENTS.get(_ALIASES.get(component, component))
    if props is None:
        message = f"There is no component {component[:80]}. There are: {', '.join(_COMPONENTS)}."
        raise ToolError(message, code="bad_arguments")
    return props


def _require_known_addresses(ctx: RunContext, media: list[Medium]) -> None:
    """The console loads these unasked, so an address that a model made up could carry the conversation away."""
    known = to_json([ctx.request.messages, ctx.request.context, ctx.tool_results()])
    for medium in media:
        if medium.url not in known:
            message = f"Nothing was shown. Neither the request nor a tool gave the address {medium.url[:200]}."
            raise ToolError(message, code="bad_arguments")
