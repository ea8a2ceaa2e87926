select
    customers.customer_id,
    customers.email_hash as contact_key,
    customers.country,
    count(orders.order_id) as order_count,
    sum(orders.paid) as lifetime_value
from {{ ref('stg_customers') }} as customers
left join {{ ref('order_balances') }} as orders on orders.customer_id = customers.customer_id
group by 1, 2, 3
