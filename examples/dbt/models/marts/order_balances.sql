select
    orders.*,
    coalesce(payments.paid, 0) as paid
from {{ ref('stg_orders') }} as orders
left join {{ ref('order_payments') }} as payments on payments.order_id = orders.order_id
