{% test one_value_per(model, value, keys) %}
select {{ keys | join(", ") }}
from {{ model }}
group by all
having count(distinct {{ value }}) > 1
{% endtest %}
