//! What each export calls its columns.

use crate::types::choice;

choice! {
    pub enum Field {
        ExternalId = "external_id",
        Subject = "subject",
        Description = "description",
        Status = "status",
        StatusCategory = "status_category",
        Priority = "priority",
        CustomerName = "customer_name",
        CustomerEmail = "customer_email",
        CustomerAccount = "customer_id",
        AssigneeName = "assigned_to",
        AssigneeEmail = "assignee_email",
        AssigneeAccount = "assignee_id",
        CreatorName = "creator",
        CreatorAccount = "creator_id",
        Team = "team",
        Organization = "organization",
        Tags = "tags",
        CreatedAt = "created_at",
        UpdatedAt = "updated_at",
        ResolvedAt = "resolved_at",
        DueAt = "due_at",
        Comment = "comment",
        PublicComment = "public_comment",
    }
}

impl Field {
    pub fn repeats(self) -> bool {
        matches!(self, Self::Tags | Self::Comment | Self::PublicComment)
    }

    /// These only help to name the authors of comments.
    pub fn is_also_custom(self) -> bool {
        matches!(self, Self::CreatorName | Self::CreatorAccount)
    }
}

pub struct Format {
    pub name: &'static str,
    /// The default for `--source`.
    pub source: &'static str,
    /// Each field's headers, best first. Case, spaces, accents and punctuation do not matter.
    pub headers: &'static [(Field, &'static [&'static str])],
}

/// A tie goes to the first.
pub const FORMATS: &[Format] = &[PLAIN, JIRA];

const PLAIN: Format = Format {
    name: "plain CSV",
    source: "csv",
    headers: &[
        (Field::ExternalId, &["external_id", "id", "ticket_id"]),
        (Field::Subject, &["subject", "title"]),
        (Field::Description, &["description"]),
        (Field::Status, &["status"]),
        (Field::Priority, &["priority"]),
        (Field::CustomerName, &["customer_name", "customer"]),
        (Field::CustomerEmail, &["customer_email"]),
        (Field::CustomerAccount, &["customer_id"]),
        (Field::AssigneeName, &["assigned_to"]),
        (Field::AssigneeEmail, &["assignee_email"]),
        (Field::Team, &["team"]),
        (Field::Organization, &["organization", "company"]),
        (Field::Tags, &["tags"]),
        (Field::CreatedAt, &["created_at"]),
        (Field::UpdatedAt, &["updated_at"]),
        (Field::ResolvedAt, &["resolved_at"]),
        (Field::DueAt, &["due_at"]),
        (Field::Comment, &["comment"]),
        (Field::PublicComment, &["public_comment"]),
    ],
};

const JIRA: Format = Format {
    name: "Jira CSV",
    source: "jira",
    headers: &[
        (Field::ExternalId, &["Issue key", "Work item key", "Clave de incidencia", "Key", "Clave"]),
        (Field::ExternalId, &["Issue id", "Work item id", "ID de la incidencia"]),
        (Field::Subject, &["Summary", "Resumen"]),
        (Field::Description, &["Description", "Descripción"]),
        (Field::Status, &["Status", "Estado"]),
        (Field::StatusCategory, &["Status Category", "Categoría de estado"]),
        (Field::Priority, &["Priority", "Prioridad"]),
        (Field::CustomerName, &["Reporter", "Informador"]),
        (Field::CustomerAccount, &["Reporter Id", "ID del informador"]),
        (Field::AssigneeName, &["Assignee", "Persona asignada", "Responsable"]),
        (Field::AssigneeAccount, &["Assignee Id", "ID de la persona asignada"]),
        (Field::CreatorName, &["Creator", "Creador"]),
        (Field::CreatorAccount, &["Creator Id", "ID del creador"]),
        (Field::Team, &["Team Name"]),
        (Field::Organization, &["Custom field (Organizations)", "Campo personalizado (Organizations)"]),
        (Field::Tags, &["Labels", "Etiquetas"]),
        (Field::CreatedAt, &["Created", "Creada", "Creado"]),
        (Field::UpdatedAt, &["Updated", "Actualizada", "Actualizado"]),
        (Field::ResolvedAt, &["Resolved", "Resuelta", "Resuelto"]),
        (Field::DueAt, &["Due date", "Fecha de vencimiento"]),
        (Field::Comment, &["Comment", "Comentario", "Comentar"]),
    ],
};

/// Jira writes a custom field's name inside one of these and a closing bracket.
pub const CUSTOM_FIELD_PREFIXES: &[&str] = &["custom field (", "campo personalizado ("];
